package limit

import (
	"cmp"
	"slices"
	"strings"
)

// maxRoutes bounds a key's routes. Further ones count as the last.
const maxRoutes = 16

// A route is the requests whose paths begin alike.
type route struct {
	name     uint64 // a hash
	number   int    // among its key's
	pending  int
	answered bool   // so it is known whether it has a quota
	quota    *quota // the one that it last reported; may be nil
	outage   outage // its own, since a limit may spare some routes
}

// routes knows which of a key's requests fall under which quota.
type routes struct {
	all       []*route
	first     *quota  // to be reported; a route with no answer yet is taken to fall under it
	lastReset instant // until when some quota says what remains
}

// routeName returns a path's first segment that is not "api" and, unlike a
// version or an ID, has no digit.
func routeName(path string) string {
	for segment := range strings.SplitSeq(path, "/") {
		if segment != "" && segment != "api" && !strings.ContainsAny(segment, "0123456789") {
			return segment
		}
	}
	return ""
}

func (rs *routes) find(path string) *route {
	name := hash(routeName(path))
	for _, r := range rs.all {
		if r.name == name {
			return r
		}
	}
	if len(rs.all) < maxRoutes {
		rs.all = append(rs.all, &route{name: name, number: len(rs.all)})
	}
	return rs.all[len(rs.all)-1]
}

// busier reports whether some route has more in flight than r.
func (rs *routes) busier(r *route) bool {
	return slices.ContainsFunc(rs.all, func(other *route) bool { return other.pending > r.pending })
}

// quota returns the one that r falls under, or nil.
func (rs *routes) quota(r *route) *quota {
	if r.answered {
		return r.quota
	}
	return rs.first
}

// binding returns the quota that holds r, or nil. One that only a single route has
// reported may be that route's own, so a new route may probe it.
func (rs *routes) binding(r *route) *quota {
	q := rs.quota(r)
	if q != nil && !q.shared && !r.answered && r.pending == 0 {
		return nil
	}
	return q
}

// next returns when its quota lets a request go on r.
func (rs *routes) next(now instant, r *route) instant {
	q := rs.binding(r)
	if q == nil {
		return 0
	}
	pending := 0
	for _, other := range rs.all {
		if rs.quota(other) == q {
			pending += other.pending
		}
	}
	return q.next(now, pending)
}

// spentUntil returns the reset of r's quota, if nothing remains of it.
func (rs *routes) spentUntil(r *route) instant {
	if q := rs.binding(r); q != nil && q.left == 0 {
		return q.reset
	}
	return 0
}

// allSpentUntil returns the time until which spent quotas hold every route.
func (rs *routes) allSpentUntil() instant {
	until := never
	for _, r := range rs.all {
		until = min(until, rs.spentUntil(r))
	}
	return until
}

// record takes in the answer to a request on r.
func (rs *routes) record(now instant, r *route, a *report) {
	if len(a.quotas) == 0 {
		r.answered = r.answered || a.Verdict == Accepted
		if q := rs.quota(r); q != nil && a.Verdict != Unsent && a.Verdict != Refused {
			q.spend(now)
		}
		return
	}
	if name := hash(a.quotaName); r.quota == nil || r.quota.name != name {
		r.answered, r.quota = true, rs.join(name)
	}
	r.quota.record(now, a)
	rs.first, rs.lastReset = cmp.Or(rs.first, r.quota), max(rs.lastReset, r.quota.reset)
}

// join returns the named quota, for a route that newly reports it.
func (rs *routes) join(name uint64) *quota {
	for _, r := range rs.all {
		if r.quota != nil && r.quota.name == name {
			r.quota.shared = true
			return r.quota
		}
	}
	return &quota{name: name}
}
