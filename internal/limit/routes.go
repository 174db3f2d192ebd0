package limit

import (
	"slices"
	"strings"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

// maxRoutes bounds a key's routes, and its quotas. Further routes count as the last.
const maxRoutes = 16

// A route is the requests whose paths begin alike.
type route struct {
	name     uint64 // a hash
	pending  int
	answered bool   // so it is known whether it has a quota
	quota    *quota // the one that it last reported; may be nil
	outage   outage
}

// routes knows which of a key's requests fall under which quota. A route with no
// answer yet is taken to fall under the first that was reported.
type routes struct {
	all    []route
	quotas []*quota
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

// find returns the number of a path's route.
func (rs *routes) find(path string) int {
	name := hash(routeName(path))
	if i := slices.IndexFunc(rs.all, func(r route) bool { return r.name == name }); i >= 0 {
		return i
	}
	if len(rs.all) < maxRoutes {
		rs.all = append(rs.all, route{name: name})
	}
	return len(rs.all) - 1
}

// quota returns the one that route i falls under, or nil.
func (rs *routes) quota(i int) *quota {
	if r := &rs.all[i]; r.answered || len(rs.quotas) == 0 {
		return r.quota
	}
	return rs.quotas[0]
}

// binding returns the quota that holds route i, or nil. One that only a single
// route has reported may be that route's own, so a new route may probe it.
func (rs *routes) binding(i int) *quota {
	q := rs.quota(i)
	if r := &rs.all[i]; q != nil && !r.answered && r.pending == 0 && rs.reporting(q) < 2 {
		return nil
	}
	return q
}

func (rs *routes) reporting(q *quota) (n int) {
	for i := range rs.all {
		if rs.all[i].quota == q {
			n++
		}
	}
	return n
}

// next returns when its quota lets a request go on route i.
func (rs *routes) next(now time.Time, i int) time.Time {
	q := rs.binding(i)
	if q == nil {
		return time.Time{}
	}
	pending := 0
	for other := range rs.all {
		if rs.quota(other) == q {
			pending += rs.all[other].pending
		}
	}
	return q.next(now, pending)
}

// spentUntil returns the reset of route i's quota, if nothing remains of it.
func (rs *routes) spentUntil(i int) time.Time {
	if q := rs.binding(i); q != nil {
		return q.spentUntil()
	}
	return time.Time{}
}

// allSpentUntil returns the time until which spent quotas hold every route.
func (rs *routes) allSpentUntil() time.Time {
	until := rs.spentUntil(0)
	for i := range rs.all {
		until = sooner(until, rs.spentUntil(i))
	}
	return until
}

// lastReset returns the time until which some quota says what remains.
func (rs *routes) lastReset() (last time.Time) {
	for _, q := range rs.quotas {
		if q.known() {
			last = later(last, q.remaining[len(q.remaining)-1].reset)
		}
	}
	return last
}

// outage returns that of route i. Each has its own, since a limit may spare some.
func (rs *routes) outage(i int) *outage { return &rs.all[i].outage }

func (rs *routes) send(i int) { rs.all[i].pending++ }

// record takes in the answer to r, and returns how long it says that a quota is
// spent for.
func (rs *routes) record(now time.Time, r request, f flow, v Verdict, name string, reported []hint.Quota) (spent time.Duration) {
	own := &rs.all[r.route]
	own.pending--
	if len(reported) == 0 {
		own.answered = own.answered || v == Accepted
		if q := rs.quota(r.route); q != nil && v != Unsent && v != Refused {
			q.spend(now)
		}
		return 0
	}
	own.answered, own.quota = true, rs.named(hash(name))
	switch spent = own.quota.record(now, reported, f.sent); {
	case spent > 0 && v == Refused:
		own.quota.overdrawn(r.number, f.sent)
	case spent > 0:
		own.quota.metExactly()
	}
	return spent
}

func (rs *routes) named(name uint64) *quota {
	if i := slices.IndexFunc(rs.quotas, func(q *quota) bool { return q.name == name }); i >= 0 {
		return rs.quotas[i]
	}
	if len(rs.quotas) < maxRoutes {
		rs.quotas = append(rs.quotas, &quota{name: name})
	}
	return rs.quotas[len(rs.quotas)-1]
}
