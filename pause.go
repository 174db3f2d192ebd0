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
	return c.delay(c.last.After, time.Now())
}

// pause announces a retry and waits for it, while the failed response is read
// off to save its connection.
func (c *call) pause(wait time.Duration) Reason {
	c.report(retrying, c.retryEvent(&c.last.outcome, wait))
	c.last.readOff()
	if stop := c.sleep(wait); stop != goOn {
		return stop
	}
	left, _ := c.timeLeft(time.Now())
	c.last.ahead.Await(c.ctx, left/2)
	return goOn
}
