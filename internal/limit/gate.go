package limit

import (
	"container/list"
	"slices"
	"sync"
	"time"

	"github.com/rebound/rebound/internal/hint"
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
	mu    *sync.Mutex // its shard's
	hash  uint64
	entry *list.Element

	flow
	queue        queue
	latency      latency
	lastAccepted time.Time
	lastRefused  time.Time // not counting suspect calls
	refusing     bool      // a request was refused since

	// The user's limits.
	permits     int // requests whose answer has not been read to its end
	maxPermits  int
	rate        rate
	reservation *reservation // nil without a Store

	// What the server said.
	pausedUntil time.Time
	routes      routes

	// What was inferred.
	concurrency concurrency
	pace        pace
	window      window
	ramp        ramp

	news news

	// How late a waiter's timer last fired, and when. The requests that follow at
	// once make up for it, or no high rate would be reached in real time.
	lag    time.Duration
	lagged time.Time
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
func (g *gate) matters(now time.Time) bool {
	return later(later(g.pausedUntil, g.rate.due), g.routes.lastReset()).After(now)
}

func (g *gate) full() bool { return g.maxPermits > 0 && g.permits >= g.maxPermits }

// open reports whether w may go without joining the queue.
func (g *gate) open(now time.Time, w *waiter) bool {
	return !g.full() && !later(g.welcome(now, w), g.earliest(w)).After(now) && g.first(now, w)
}

// first reports whether w is ahead of all waiters that could go in its place.
func (g *gate) first(now time.Time, w *waiter) bool {
	for other := range g.queue.heads {
		if other != w && g.precedes(other, w) && !g.heldAlone(now, other).After(now) {
			return false
		}
	}
	return true
}

// precedes puts the oldest call first, but no suspect one as a probe.
func (g *gate) precedes(a, b *waiter) bool {
	if g.refusing && a.suspect() != b.suspect() {
		return b.suspect()
	}
	return b.arrival == 0 || compareAge(a, b) < 0
}

// heldAlone returns the end of the waits that apply to w and not to every call.
func (g *gate) heldAlone(now time.Time, w *waiter) time.Time {
	return later(g.routes.next(now, w.route), g.routes.outage(w.route).next(w.history))
}

// welcome returns when the server will take w, by what is known now.
func (g *gate) welcome(now time.Time, w *waiter) time.Time {
	at := later(g.pausedUntil, g.heldAlone(now, w))
	at = later(at, g.concurrency.next(g.flow, w.history, g.latency.mean))
	at = later(at, g.pace.next(w.history))
	at = later(at, g.window.next(g.flow))
	return later(at, g.ramp.next(g.flow))
}

// stated returns the end of the wait that the server has asked of a route.
func (g *gate) stated(route int) time.Time { return later(g.pausedUntil, g.routes.spentUntil(route)) }

// closedUntil adds the wait for the next probe, if no answer can cut that short.
func (g *gate) closedUntil(route int) time.Time {
	if g.pending > 0 {
		return g.stated(route)
	}
	return later(g.stated(route), g.routes.outage(route).next(history{}))
}

// earliest returns a time before which w cannot go, whatever answers come.
func (g *gate) earliest(w *waiter) time.Time {
	return later(later(g.closedUntil(w.route), g.rate.next()), g.reservation.next())
}

// send counts w's request, which goes now.
func (g *gate) send(now time.Time, w *waiter) request {
	if g.window.atEdge(g.flow) {
		g.ramp = newRamp(now, atEdge, g.flow)
	}
	if opensKnown := g.window.send(now, g.flow); opensKnown {
		g.pace = pace{} // spreading a window's requests out would only end a job later
	}
	if g.lag > 0 && now.Sub(g.lagged) > maxLag {
		g.lag = 0
	}
	g.rate.send(now.Add(-g.lag))
	g.pace.send(now.Add(-g.lag))
	g.ramp.send(now)
	g.routes.send(w.route)
	g.routes.outage(w.route).send(now)
	g.sent++
	g.lastSent = now
	g.pending++
	g.permits++
	r := request{history: w.history, number: g.sent, sent: now, inFlight: g.pending, route: w.route}
	g.concurrency.send(r)
	return r
}

// A report is an Answer, with what its headers say.
type report struct {
	Answer
	quotas    []hint.Quota
	quotaName string
	stated    bool // it asks for a wait outright
}

func newReport(now time.Time, a Answer) report {
	r := report{Answer: a, quotas: hint.Quotas(a.Header, now)}
	if len(r.quotas) > 0 {
		r.quotaName = hint.QuotaName(a.Header)
		_, r.stated = hint.Stated(a.Header, now)
	}
	return r
}

// record takes in the answer to r, and reports whether that is a refusal which
// the gate provoked.
func (g *gate) record(now time.Time, r request, a report) (provoked bool) {
	g.pending--
	spent := g.routes.record(now, r, g.flow, a.Verdict, a.quotaName, a.quotas)
	switch a.Verdict {
	case Accepted:
		g.accepted(now, r)
	case Failed:
		g.concurrency.failed(r)
	case Refused:
		provoked = g.refused(now, r, a, spent)
	}
	g.concurrency.end(now, r, g.flow, a.Verdict)
	if spent > 0 {
		g.spent(now, a.quotas)
	}
	return provoked
}

// spent readies the gate for the wait until a quota's reset, if that holds every route.
func (g *gate) spent(now time.Time, quotas []hint.Quota) {
	until := g.routes.allSpentUntil()
	g.queue.wakeDue(until)
	if until.After(now) && slices.ContainsFunc(quotas, spentInOtherUnits) { // so no count says how many may go then
		if until.Sub(now) > longHint && !g.ramp.begins.After(now) { // once for each wait
			g.concurrency.overshot()
		}
		g.ramp = newRamp(until, afterPause, g.flow)
		g.pace.outlast(now, until)
	}
}

func (g *gate) accepted(now time.Time, r request) {
	g.lastAccepted, g.refusing = now, false
	g.latency.add(now.Sub(r.sent))
	g.pace.accepted(r)
	g.ramp.accepted(r.number)
	if held := g.routes.outage(r.route).accepted(now, r.number); held > longHint {
		g.ramp = newRamp(now, afterPause, g.flow)
	}
}

// refused takes in a refusal, beside which a quota may be spent for some time.
func (g *gate) refused(now time.Time, r request, a report, spent time.Duration) (provoked bool) {
	outage, othersPass, othersRefused := g.routes.outage(r.route), !g.refusing, g.lastRefused.After(r.refused)
	if g.refusing = true; !r.suspect() {
		g.lastRefused = now
	}
	outage.refused(now, r.history, a.After > 0 || spent > 0)
	ownFault := r.suspect() && !outage.confirmed()
	switch {
	case ownFault && othersPass: // it says nothing of the host
	case spent > 0 && !a.stated && a.After <= spent: // its quota holds the routes that it is for
	case spent > 0 && a.After > longHint || ownFault:
		g.hold(now, a.After)
	default:
		g.window.refuse(now, r.number, a.After)
		if a.After > 0 || !g.concurrency.explains(r) {
			g.pace.refused(now, r, g.flow, a.After)
		}
		if g.hold(now, a.After); a.After <= longHint {
			g.concurrency.refused(r, r.refusals > 0 || g.pace.unexplained(now))
		}
	}
	return (!ownFault || othersRefused) && now.Sub(g.lastAccepted) < lately
}

// hold pauses the gate for d, unless it is already paused for longer.
func (g *gate) hold(now time.Time, d time.Duration) {
	if d > MaxPause {
		d = doubtedPause
	}
	if until := now.Add(d); d > 0 && until.After(g.pausedUntil) {
		g.pausedUntil, g.window.closed = until, true
		g.ramp = newRamp(until, min(d/4, afterPause), g.flow)
		g.queue.wakeDue(until)
	}
}

// changes returns what has not been told yet, as a request on a route sees it.
func (g *gate) changes(now time.Time, route int) (changes []Change) {
	until := g.stated(route)
	if probe := g.closedUntil(route); probe.Sub(now) > longHint { // a brief outage is the retries' business
		until = probe
	}
	if g.news.paused(now, until) {
		changes = append(changes, Change{Pause: until.Sub(now)})
	}
	if g.news.limited(g.pace.found(now), g.concurrency.limit) {
		changes = append(changes, Change{Rate: g.news.rate, InFlight: g.news.inFlight})
	}
	return changes
}

// reserved takes in the Store's reply to a Take.
func (g *gate) reserved(got reply) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, r := time.Now(), g.reservation
	switch {
	case got.err != nil:
	case got.reserved:
		r.at = later(now.Add(max(got.wait, 0)), g.rate.next())
	default:
		g.hold(now, min(max(got.wait, minStorePause), MaxPause))
		r.shared = g.pausedUntil
	}
	r.took, r.asked = now.Sub(r.asked), time.Time{}
	g.queue.wakeHeads()
}
