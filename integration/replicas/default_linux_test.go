package replicas

import (
	"context"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

func TestHealthyCallsStayAtOneReplica(t *testing.T) {
	each(t, variants(false), func(t *testing.T, v variant) {
		r := newRig(t, v, rebound.Policy{})
		r.start(addresses[:5])
		inUse := r.get()
		answered, failures := r.batch(t.Context(), 100)
		r.wantFailures(failures, 0)
		if answered[inUse] != 100 {
			t.Errorf("answers by replica: %v; want all from %v", answered, inUse)
		}
	})
}

func TestCallsLeaveTheReplicaInUse(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{"503": status(http.StatusServiceUnavailable), "hangs": hang} {
		t.Run(name, func(t *testing.T) {
			each(t, variants(false), func(t *testing.T, v variant) {
				r := newRig(t, v, rebound.Policy{BaseDelay: 10 * time.Millisecond, AttemptTimeout: 2 * time.Second})
				sick := r.start(addresses[:5])[r.get()]
				sick.sicken(fault)
				// In turn, since calls that are under way together cannot learn from each other.
				for range 60 {
					r.get()
					if got := sick.requests.Load(); got < 1 || got > 2 {
						t.Fatalf("the sick replica got %d requests, want 1 or 2", got)
					}
				}
			})
		})
	}
}

// The old replicas stay healthy, so only a lookup can move the calls.
func TestCallsFollowANameThatMoves(t *testing.T) {
	t.Parallel()
	each(t, variants(false, true), func(t *testing.T, v variant) {
		r := newRig(t, v, rebound.Policy{DisableResume: true, StallTimeout: patience})
		replicas := r.start(addresses)
		if r.get(); v.balance {
			r.reachAll()
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
		defer cancel()
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+r.host()+"/stream", nil)
		must(t, err)
		stream, err := r.client.Do(req)
		must(t, err)
		defer stream.Body.Close()

		r.get() // over HTTP/1.1 the stream has taken the old connection, so leave another
		old := addresses[:5]
		r.list(addresses[5:])
		for moved, streak := time.Now(), 0; streak < 40; time.Sleep(50 * time.Millisecond) {
			since := time.Since(moved)
			streak++
			if by := r.get(); slices.Contains(old, by) {
				if streak = 0; since > time.Minute {
					t.Fatalf("a call went to %v, %v after the name had left it", by, since)
				}
			}
		}

		for _, addr := range old {
			close(replicas[addr].release)
		}
		if body, err := io.ReadAll(stream.Body); err != nil || string(body) != "begun, finished" {
			t.Errorf("the stream gave %q, %v; want all of it", body, err)
		}

		// The stream's connection is free now, and must not draw calls back.
		answered, failures := r.batch(t.Context(), 200)
		r.wantFailures(failures, 0)
		if slices.ContainsFunc(old, func(addr netip.Addr) bool { return answered[addr] > 0 }) {
			t.Errorf("answers by replica: %v; want none from %v", answered, old)
		}
	})
}
