package limit

import (
	"math"
	"time"
)

const (
	// firstLimit also keeps the first burst under a quota that is not known yet.
	firstLimit = 10

	// A round is strained, or slow, if its answers take this much longer than the best round's.
	strainedRound = 1.05
	slowRound     = 1.25

	// A cut aims a little under the capacity that the delay implies. If that is
	// quicker still, the best round had stood in a queue too, and another cut follows.
	undershoot = 0.9
	deepestCut = 0.25

	// In a queue, the delay falls in step with the limit. A cut is undone unless
	// it falls by this power of that at least.
	leastGain = 0.25

	// Delay alone cuts no lower: among so few requests it is more likely their own.
	fewestForDelay = 4

	// Near a queue, the limit grows by only this share of itself: a step that doubles
	// would be three times too far before a round showed it, and could cost timeouts.
	// That holds after a strained round, and for some rounds after a cut.
	carefulShare  = 8
	carefulRounds = 10

	// Answers that take longer, in seconds, are one slowdown from the default timeout.
	// So with those the care does not end, and no cut is undone further than would,
	// if that is a mistake, make them take so long.
	safeDelay = 4.0

	// A low limit is dropped after so long with no request.
	idleLimit = time.Minute
)

// A concurrency limits the requests that await their headers, to find a server's
// capacity. The limit grows after each round that used most of it, by a step that
// doubles. A failure costs a permit, and a slow round costs those that only stood
// in the server's queue.
type concurrency struct {
	start, limit, step int
	floor              int     // an outage shows nothing of capacity, so it only halves the limit
	trial              int     // permits that the last round added, and no refusal has answered for
	careful            int     // rounds of careful growth that are left
	moved              instant // when a request last went or ended

	round round
	best  float64 // the least delay of any round, erring high

	// The limit and the delay before a cut, until the next round has tested it.
	uncut      int
	uncutDelay float64
}

func newConcurrency(start int) concurrency {
	start = min(max(start, firstLimit), plenty)
	return concurrency{start: start, limit: start, step: start, floor: start / 2, best: math.Inf(1)}
}

// next returns when another request may go. If nothing moves for so long, long polls
// may hold every permit, so there is one more. A suspect call waits for more room
// than it last had, so as not to spend its attempts in vain.
func (c *concurrency) next(f flow, h history, patience time.Duration) instant {
	crowded := h.suspect() && h.beside > 0 && f.pending >= h.beside
	if f.pending < c.limit && !crowded {
		return 0
	}
	return c.moved.add(patience)
}

func (c *concurrency) send(r request) {
	if r.inFlight == 1 && c.limit < c.start && r.sent.sub(c.moved) > idleLimit {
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
func (c *concurrency) end(now instant, r request, f flow, v Verdict) {
	switch c.moved = now; v {
	case Accepted:
		c.floor = max(min(r.inFlight, c.limit)/2, 1)
	case Failed:
		c.lower(r)
	}
	if over := c.round.end(now, r, v); over {
		if c.round.n > 0 {
			c.judge()
		}
		c.round = round{after: f.sent}
	}
}

// near reports whether so many requests leave few of so many permits free.
func near(inFlight, permits int) bool { return 4*inFlight >= 3*permits }

// lower takes a permit, unless r's trouble has some other cause.
func (c *concurrency) lower(r request) {
	if near(r.inFlight, c.limit) {
		c.limit = max(c.limit-1, c.floor)
	}
}

// refused counts r's refusal, and reports whether that may be the price of trying a
// higher limit. It does so once for each permit that was added.
func (c *concurrency) refused(r request) (explained bool) {
	if explained = c.trial > 0 && near(r.inFlight, c.limit); explained {
		c.trial--
	}
	switch {
	case r.inFlight > c.limit: // it is already too low for r to have gone
	case r.refusals > 0 && r.inFlight > 1 && near(r.inFlight, min(c.round.peak, c.limit)):
		// A call that is refused again may have met a capacity far under the limit.
		c.limit = max(r.inFlight-1, c.floor)
	default:
		c.lower(r)
	}
	return explained
}

// judge sets the limit for the next round.
func (c *concurrency) judge() {
	low, delay, high := c.round.delay()
	uncut, stillQueued := c.uncut, c.uncut > 0 && high*strainedRound < c.best
	c.uncut, c.trial, c.best = 0, 0, min(c.best, high)
	switch {
	case uncut > c.limit && c.uncutDelay/delay < math.Pow(float64(uncut)/float64(c.limit), leastGain):
		// The cut made nothing faster, so the server has simply become slower.
		c.limit, c.best = min(uncut, int(float64(c.limit)*max(safeDelay/delay, 1))), high
	case (low > c.best*slowRound || stillQueued) && c.round.peak > fewestForDelay:
		working := float64(c.round.peak) * max(undershoot*c.best/delay, deepestCut)
		c.uncut, c.uncutDelay = c.round.peak, delay
		c.limit, c.careful = min(max(int(working), fewestForDelay), c.limit), carefulRounds
	case 10*c.round.failed >= c.round.size: // more than chance explains
		c.step = 1
	case near(c.round.peak, c.limit):
		c.trial = min(c.step, c.limit)
		if c.careful > 0 || low > c.best*strainedRound {
			c.trial = min(c.trial, max(c.limit/carefulShare, 1))
		}
		if c.careful > 0 && delay < safeDelay {
			c.careful--
		}
		c.limit, c.step = c.limit+c.trial, 2*c.trial
	}
	c.floor = min(c.floor, c.limit)
}
