package limit

import "time"

// A refusal was provoked if the server accepted a request this recently.
const lately = 5 * time.Minute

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
	if until := g.routes.allSpentUntil(); until > now && (a.spent || a.Verdict == Refused) {
		g.queue.wakeDue(until)
		g.pace.outlast(now, until, g.flow) // a quota of tokens has nothing else to stop a burst at its reset
	}
	return a.Verdict == Refused && now.sub(g.lastAccepted) < lately
}

func (g *gate) accepted(now instant, o *outage, r request) {
	g.lastAccepted = now
	g.latency.add(now.sub(r.sent))
	g.pace.accepted()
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
