package limit

import (
	"math"
	"time"
)

const (
	// firstLimit also keeps the first burst under a quota that is not known yet.
	firstLimit = 10

	// A round is slow if its answers take this much longer than the best round's.
	slowRound = 1.25

	// A cut aims a little under the capacity that the delay implies. If that is
	// quicker still, the best round had stood in a queue too.
	undershoot = 0.9
	deepestCut = 0.25

	// In a queue, the delay falls in step with the limit. A cut is undone unless
	// it falls by this power of that at least.
	leastGain = 0.25

	// Delay alone cuts no lower: among so few requests it is more likely their own.
	fewestForDelay = 4

	// A low limit is dropped after so long with no request.
	idleLimit = time.Minute
)

// A concurrency limits the requests that await their headers, to find a server's
// capacity. The limit grows after each round that used it all, by a step that
// doubles. A failure costs a permit, and a slow round costs those that only stood
// in the server's queue.
type concurrency struct {
	start, limit, step int
	floor              int       // an outage shows nothing of capacity, so it only halves the limit
	trial              int       // permits that the last round added, and no refusal has answered for
	moved              time.Time // when a request last went or ended

	round    round
	lastPeak int     // of the round before
	best     float64 // the least delay of any round, erring high

	// The limit and the delay before a cut, until the next round has tested it.
	uncut      int
	uncutDelay float64
}

func newConcurrency(start int) concurrency {
	start = min(max(start, firstLimit), plenty)
	return concurrency{start: start, limit: start, step: start, floor: start / 2, best: math.Inf(1)}
}

// next returns when another request may go. If nothing moves for two usual answer
// times, long polls may hold every permit, so there is one more. A suspect call
// waits for more room than it last had, so as not to spend its attempts in vain.
func (c *concurrency) next(f flow, h history, usual time.Duration) time.Time {
	crowded := h.suspect() && h.beside > 0 && f.pending >= h.beside
	if f.pending < c.limit && !crowded {
		return time.Time{}
	}
	return c.moved.Add(max(2*usual, time.Second))
}

func (c *concurrency) send(r request) {
	if r.inFlight == 1 && c.limit < c.start && r.sent.Sub(c.moved) > idleLimit {
		*c = newConcurrency(c.start)
		c.round.after = r.number - 1
	}
	if r.inFlight > c.limit {
		c.limit++
	}
	c.moved = r.sent
	c.round.send(r)
}

// end counts the end of every request, whatever came of it.
func (c *concurrency) end(now time.Time, r request, f flow, v Verdict) {
	if c.moved = now; v == Accepted {
		c.floor = max(c.used()/2, 1)
	}
	switch member := c.round.end(r.number); {
	case member && v == Accepted:
		c.round.add(now.Sub(r.sent))
	case member && (v == Failed || v == Refused):
		c.round.failed++
	}
	if c.round.close(now) {
		if 2*c.round.accepted > c.round.size { // else it shows little of the server's delay
			c.judge()
		}
		c.lastPeak, c.round = c.round.peak, round{after: f.sent}
	}
}

// used returns how much of the limit has been in use lately.
func (c *concurrency) used() int { return min(max(c.round.peak, c.lastPeak), c.limit) }

// binds reports whether few permits were free when r went.
func (c *concurrency) binds(r request) bool { return 4*r.inFlight >= 3*c.limit }

// explains reports whether r's refusal may be the price of trying a higher limit.
// It does so once for each permit that was added.
func (c *concurrency) explains(r request) bool {
	if c.trial == 0 || !c.binds(r) {
		return false
	}
	c.trial--
	return true
}

// failed takes a permit, unless r's failure has some other cause.
func (c *concurrency) failed(r request) {
	if c.binds(r) {
		c.limit = max(c.limit-1, c.floor)
	}
}

// refused is failed, unless the limit is already too low for r to have gone. Refusals
// that keep coming may be from a capacity far under the limit.
func (c *concurrency) refused(r request, keepComing bool) {
	switch {
	case r.inFlight > c.limit:
	case keepComing && r.inFlight > 1 && 4*r.inFlight >= 3*c.used():
		c.limit = max(r.inFlight-1, c.floor)
	default:
		c.failed(r)
	}
}

// overshot cuts the limit after a burst has run past a quota's end. The requests in
// flight then are refused, and that quota keeps a job slower than the limit does.
func (c *concurrency) overshot() {
	c.limit, c.step = min(max(c.used()/4, c.start), c.limit), 1
	c.floor = min(c.floor, c.limit)
}

// judge sets the limit for the next round.
func (c *concurrency) judge() {
	delay, stderr := c.round.delay()
	uncut := c.uncut
	c.uncut, c.trial, c.best = 0, 0, min(c.best, delay+stderr)
	switch {
	case uncut > c.limit && c.uncutDelay/delay < math.Pow(float64(uncut)/float64(c.limit), leastGain):
		// The cut made nothing faster, so the server has simply become slower.
		c.limit, c.best = uncut, delay+stderr
	case delay-2*stderr > c.best*slowRound && c.round.peak > fewestForDelay:
		working := float64(c.round.peak) * max(undershoot*c.best/delay, deepestCut)
		c.uncut, c.uncutDelay = c.round.peak, delay
		c.limit = min(max(int(working), fewestForDelay), c.limit)
		c.step = max(c.limit/8, 1)
	case c.round.lossy():
		c.step = 1
	case c.round.peak >= c.limit || c.limit < c.start && c.round.failed == 0:
		c.step = min(c.step, c.limit)
		c.limit, c.trial, c.step = c.limit+c.step, c.step, 2*c.step
	}
	c.floor = min(c.floor, c.limit)
}
