package limit

import (
	"container/list"
	"time"
)

const (
	// A refusal was provoked if the server accepted a request this recently.
	lately = 5 * time.Minute

	// maxLag is the most lateness that the rates make up for. It covers a coarse
	// clock or a busy scheduler, but lets no burst follow a frozen process.
	maxLag = 20 * time.Millisecond
)

// A gate is the state of one key. It asks each controller when the next request
// may go, and tells each what was sent and what came back.
type gate struct {
	hash  uint64
	entry *list.Element

	flow
	queue        queue
	latency      latency
	lastAccepted instant
	news         news

	// The user's limits.
	permits     int // requests whose answer has not been read to its end
	maxPermits  int
	rate        rate
	reservation reservation

	// What the server said.
	pausedUntil instant
	routes      routes

	// What was inferred.
	concurrency concurrency
	pace        pace
	ramp        ramp

	// How late a waiter's timer last fired, and when. The requests that follow at
	// once make up for it, or no high rate would be reached in real time.
	lag    time.Duration
	lagged instant
}

func newGate(r Rules) *gate {
	return &gate{maxPermits: r.MaxInFlight, rate: newRate(r.Rate, r.Burst), concurrency: newConcurrency(max(r.MaxInFlight, r.Burst))}
}

// inUse reports whether a call depends on the gate. Without MaxInFlight an open
// body does not count, or each one that a caller leaks would pin a key.
func (g *gate) inUse() bool {
	return g.pending > 0 || g.maxPermits > 0 && g.permits > 0 || g.queue.length > 0
}

// matters reports whether a new gate would break a limit that this one knows of.
func (g *gate) matters(now instant) bool {
	return max(g.pausedUntil, g.rate.next.add(g.rate.ahead), g.routes.lastReset) > now
}

func (g *gate) full() bool { return g.maxPermits > 0 && g.permits >= g.maxPermits }

// newWaiter places a call that began at some time. A suspect one must not be the
// next probe, so it counts as begun only when its wait is over.
func (g *gate) newWaiter(now, since instant, path string, h history) waiter {
	r := g.routes.find(path)
	if h.suspect() {
		since = max(now, g.stated(r), r.outage.rested(h))
	}
	return waiter{history: h, route: r, since: since}
}

// open reports whether w may go without joining the queue.
func (g *gate) open(now instant, w *waiter) bool {
	return !g.full() && max(g.welcome(now, w), g.earliest(w)) <= now && g.first(now, w)
}

// first reports whether w is ahead of all waiters that could go in its place.
func (g *gate) first(now instant, w *waiter) bool {
	for other := range g.queue.heads {
		if (w.arrival == 0 || other.before(w)) && g.heldAlone(now, other) <= now {
			return false
		}
	}
	return true
}

// heldAlone returns the end of the waits that apply to w and not to every call.
func (g *gate) heldAlone(now instant, w *waiter) instant {
	return max(g.routes.next(now, w.route), w.route.outage.next(w.since, g.latency.probeGap()))
}

// welcome returns when the server will take w, by what is known now.
func (g *gate) welcome(now instant, w *waiter) instant {
	patience := g.latency.patience()
	return max(g.pausedUntil, g.heldAlone(now, w),
		g.concurrency.next(g.flow, w.history, patience), g.pace.next(w.history), g.ramp.next(now, g.flow, patience))
}

// stated returns the end of the wait that the server has asked of a route.
func (g *gate) stated(r *route) instant { return max(g.pausedUntil, g.routes.spentUntil(r)) }

// closedUntil adds the wait for the next probe, if no answer can cut that short.
func (g *gate) closedUntil(r *route) instant {
	if g.pending > 0 {
		return g.stated(r)
	}
	return max(g.stated(r), r.outage.next(0, g.latency.probeGap()))
}

// earliest returns a time before which w cannot go, whatever answers come.
func (g *gate) earliest(w *waiter) instant {
	return max(g.closedUntil(w.route), g.rate.next, g.reservation.at)
}

// send counts w's request, which goes now.
func (g *gate) send(now instant, w *waiter) request {
	if now.sub(g.lagged) > maxLag {
		g.lag = 0
	}
	g.ramp.send(g.flow)
	g.rate.send(now.add(-g.lag))
	g.pace.send(now.add(-g.lag), g.pausedUntil, g.flow)
	w.route.outage.send(now)
	w.route.pending++
	g.permits++
	g.flow = flow{sent: g.sent + 1, lastSent: now, pending: g.pending + 1}
	r := request{history: w.history, number: g.sent, sent: now, inFlight: g.pending, minor: g.routes.busier(w.route)}
	g.concurrency.send(r)
	return r
}

// record tells the controllers of the answer to r, and reports whether that is a
// refusal which the gate provoked.
func (g *gate) record(now instant, route *route, r request, a *report) (provoked bool) {
	g.pending--
	route.pending--
	g.routes.record(now, route, a)
	g.ramp.end(r.number, a.Verdict)
	switch a.Verdict {
	case Accepted:
		g.accepted(now, &route.outage, r)
	case Refused:
		g.refused(now, &route.outage, r, a)
	}
	g.concurrency.end(now, r, g.flow, a.Verdict)
	if a.spent || a.Verdict == Refused {
		g.awaitReset(now)
	}
	return a.Verdict == Refused && now.sub(g.lastAccepted) < lately
}

// awaitReset readies the gate for the wait, if spent quotas hold every route.
func (g *gate) awaitReset(now instant) {
	if until := g.routes.allSpentUntil(); until > now {
		g.queue.wakeDue(until)
		g.pace.outlast(now, until, g.flow) // a quota of tokens has nothing else to stop a burst at its reset
	}
}

func (g *gate) accepted(now instant, o *outage, r request) {
	g.lastAccepted = now
	g.latency.add(now.sub(r.sent))
	g.pace.accepted(now)
	if held := o.accepted(now, r.number); held > longHint {
		g.ramp.pause(now, held)
	}
}

// refused obeys a refusal and learns from it, as far as it speaks of the host.
func (g *gate) refused(now instant, o *outage, r request, a *report) {
	o.refused(now, r.history, a.After > 0 || a.spent)
	ownFault := r.suspect() && !o.confirmed()

	// Even then its hint holds the key, if nobody has got through or the wait is news.
	if !ownFault || g.lastAccepted <= r.refused || a.After > max(r.asked, longHint) {
		g.hold(now, a.pause)
	}
	if ownFault || a.spent {
		return
	}
	if a.After > longHint {
		g.ramp.usedUp = true
	} else if explained := g.concurrency.refused(r); explained {
		return
	}
	g.pace.refused(now, r, g.flow, a.After)
}

// hold pauses the gate for d, unless it is already paused for longer.
func (g *gate) hold(now instant, d time.Duration) {
	if d > MaxPause {
		d = doubtedPause
	}
	if until := now.add(d); d > 0 && until > g.pausedUntil {
		g.pausedUntil = until
		g.ramp.pause(until, d)
		g.queue.wakeDue(until)
	}
}

// changes returns what has not been told yet, as a request on a route sees it.
func (g *gate) changes(now instant, r *route) (changes []Change) {
	until := g.stated(r)
	if probe := g.closedUntil(r); probe.sub(now) > longHint { // a brief outage is the retries' business
		until = probe
	}
	if g.news.paused(now, until) {
		changes = append(changes, Change{Pause: until.sub(now)})
	}
	if g.news.limited(g.pace.found(now), g.concurrency.limit) {
		changes = append(changes, Change{Rate: g.news.rate, InFlight: g.news.inFlight})
	}
	return changes
}
