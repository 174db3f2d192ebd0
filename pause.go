package rebound

import "time"

// plan returns how long to wait after the last attempt, or why to stop.
func (c *call) plan() (time.Duration, Reason) {
	if stop := c.mustStop(&c.last.outcome); stop != goOn {
		return 0, stop
	}
	if !c.body.Hold() {
		return 0, ReasonBody
	}
	wait, stop := c.delay(c.last.After, c.last.took, time.Now())
	if stop != goOn && c.last.turn.paused() > 0 {
		stop = ReasonLimited
	}
	if stop == goOn && c.throttled() {
		c.visit.Reserve(c.allWaits, time.Now())
	}
	return wait, stop
}

// pause announces a retry and waits for it, while the failed response is read
// off to save its connection.
func (c *call) pause(wait time.Duration) Reason {
	c.last.turn.release()
	c.report(retrying, c.retryEvent(&c.last.outcome, wait))
	c.last.readOff()
	if c.pauseCoversHint() {
		c.owed = wait // in the queue, the oldest call is first when the pause ends
	} else if stop := c.sleep(wait, &c.waited); stop != goOn {
		return stop
	}
	defer addTime(&c.waited, time.Now())
	left, _ := c.timeLeft(time.Now())
	c.last.ahead.Await(c.ctx, left/2)
	return goOn
}

// pauseCoversHint reports whether the wait is for a hint, and the Limiter will
// hold the retry for that long anyway.
func (c *call) pauseCoversHint() bool {
	a, paused := c.last, c.last.turn.paused()
	shortest, _ := c.backoff.window(c.attempts)
	return paused > 0 && a.After >= max(shortest, minSleep) && paused >= a.After-(a.clock.Now()-a.took)
}
