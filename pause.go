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
	now := time.Now()
	c.onward, c.owed = target{}, 0
	if len(c.sites) > 1 && c.last.sent() {
		if c.onward, _ = c.pick(false, now); c.onward.site != nil {
			c.failovers++
			return 0, goOn
		}
	}
	if c.failsFast(now) {
		return 0, ReasonDown
	}
	wait, stop := c.delay(c.attempts-c.failovers, c.endRound(now), c.last.took, now)
	switch {
	case stop != goOn && c.last.turn.paused() > 0:
		stop = ReasonLimited
	case stop == goOn && len(c.sites) == 1 && c.throttled():
		c.sites[0].Reserve(c.allWaits, now)
	}
	return wait, stop
}

// pause announces a retry and waits for it, while the failed response is read
// off to save its connection.
func (c *call) pause(wait time.Duration) Reason {
	c.last.turn.release()
	c.report(retrying, c.retryEvent(&c.last.outcome, wait))
	c.last.readOff()
	if c.onward.site != nil {
		return goOn
	}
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
	return len(c.sites) == 1 && paused > 0 && a.After >= max(shortest, minSleep) && paused >= a.After-(a.clock.Now()-a.took)
}
