package pool

import (
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/rebound/rebound/internal/balance"
)

// An Outcome is what a finished attempt shows of its backend.
type Outcome struct {
	Began     time.Time
	Answered  bool
	Failed    bool // in a way that counts against a backend
	Transient bool // and that is worth a retry
	TimedOut  bool
}

// A backend is one way to a host, with connections of its own.
type backend struct {
	addr      netip.Addr      // for the one that dials the name, where it last got to
	listed    time.Time       // when a lookup last gave addr
	transport *http.Transport // nil until it is needed

	health   balance.Health
	load     balance.Load
	answered time.Time
	misses   int       // transient failures of attempts that began since then
	failed   time.Time // its latest failure
	wellFrom time.Time // the first answer after that
	outage   balance.Outage
}

// missesToLeave is low, since leaving a backend costs only a connection.
const missesToLeave = 2

func (b *backend) record(o Outcome, now time.Time) {
	switch {
	case o.Answered:
		if b.health.Failures() > 0 {
			b.wellFrom = now
		}
		b.answered, b.misses = now, 0
	case !o.Failed:
		return
	case o.Began.Before(b.answered):
	case o.TimedOut:
		b.misses = missesToLeave // each further one would cost a whole timeout
	case o.Transient:
		b.misses++
	}
	if b.health.Record(o.Failed, now); o.Failed {
		b.failed = now
	}
}

// sick reports whether calls keep away from b, if they can.
func (b *backend) sick(balanced bool) bool {
	return b.health.Sick(balanced) || !balanced && b.misses >= missesToLeave
}

func find(backends []*backend, addr netip.Addr) *backend {
	if i := slices.IndexFunc(backends, func(b *backend) bool { return b.addr == addr }); i >= 0 {
		return backends[i]
	}
	return nil
}
