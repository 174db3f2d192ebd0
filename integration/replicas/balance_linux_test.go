package replicas

import (
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

const (
	calls   = 1000
	percent = calls / 100
)

func (r *rig) wantShares(answered map[netip.Addr]int, addrs []netip.Addr) {
	r.t.Helper()
	if slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return answered[addr] < 12*percent }) {
		r.t.Errorf("answers by replica: %v; want at least 12%% from each of %v", answered, addrs)
	}
}

func TestBalanceSpreadsCalls(t *testing.T) {
	each(t, variants(true), func(t *testing.T, v variant) {
		r := newRig(t, v, rebound.Policy{})
		r.start(addresses[:5])
		r.reachAll()
		answered, failures := r.batch(t.Context(), calls)
		r.wantFailures(failures, 0)
		r.wantShares(answered, addresses[:5])
	})
}

// A first answer is late on any real network, since it includes the handshakes.
func TestBalanceKeepsAReplicaWhoseFirstAnswerWasLate(t *testing.T) {
	each(t, variants(true), func(t *testing.T, v variant) {
		r := newRig(t, v, rebound.Policy{})
		late := r.start(addresses[:5])[addresses[4]]
		late.sicken(func(http.ResponseWriter, *http.Request) {
			late.fault.Store(nil)
			time.Sleep(20 * work)
		})
		r.reachAll()
		answered, failures := r.batch(t.Context(), calls)
		r.wantFailures(failures, 0)
		r.wantShares(answered, addresses[:5])
	})
}

func TestBalanceAvoidsAReplicaThatFails(t *testing.T) {
	// A 500 is not retried, so each one fails a call.
	for code, mayFail := range map[int]int{http.StatusInternalServerError: 1 * percent, http.StatusServiceUnavailable: 0} {
		t.Run(strconv.Itoa(code), func(t *testing.T) {
			each(t, variants(true), func(t *testing.T, v variant) {
				r := newRig(t, v, rebound.Policy{})
				sick := r.start(addresses[:5])[addresses[0]]
				r.reachAll()
				sick.sicken(status(code))
				answered, failures := r.batch(t.Context(), calls)
				r.wantFailures(failures, mayFail)
				r.wantShares(answered, addresses[1:5])
				if got := sick.requests.Load(); got == 0 || got >= 2*percent {
					t.Errorf("the sick replica got %d requests for %d calls; want some, but under 2%%", got, calls)
				}
			})
		})
	}
}

func TestBalanceNeedsNoRetryToAvoidReplicasThatRefuse(t *testing.T) {
	each(t, variants(true), func(t *testing.T, v variant) {
		r := newRig(t, v, rebound.Policy{MaxAttempts: 1})
		r.start(addresses[3:5])
		var refused atomic.Int64
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{ConnectDone: func(network, _ string, err error) {
			if network == "tcp" && err != nil {
				refused.Add(1)
			}
		}})
		answered, failures := r.batch(ctx, calls)
		r.wantFailures(failures, 0)
		r.wantShares(answered, addresses[3:5])
		if got := refused.Load(); got == 0 || got >= 3*2*percent {
			t.Errorf("%d dials were refused in %d calls; want some, but under 2%% for each of three replicas", got, calls)
		}
	})
}
