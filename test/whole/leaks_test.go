package whole

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rebound/rebound"
)

// answerer is a Base whose responses stay open until they are closed.
type answerer struct{}

func (answerer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("unread"))}, nil
}

// checkPermits holds all of each host's permits at once.
func checkPermits(s *scene) {
	l := s.transport.Policy.Limiter
	if l == nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel() // which gives them back
	go func() {
		within(time.Minute, ctx.Done()) // the Limiter may wait for 30s before it probes a host
		cancel()
	}()
	t := &rebound.Transport{Base: answerer{}, Policy: rebound.Policy{Limiter: l}}
	for _, url := range s.network.urls {
		for held := range l.MaxInFlight {
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
			if _, err := t.RoundTrip(req); err != nil {
				s.t.Errorf("only %d permits for %s are free: %v\n%v", held, url, err, s)
				return
			}
		}
	}
}

// checkNothingIsLeft gives dials, Stores and servers 10s to finish.
func checkNothingIsLeft(t *testing.T, scenes []*scene) {
	var goroutines error
	for tries := 0; ; tries++ {
		for _, s := range scenes {
			s.transport.CloseIdleConnections()
		}
		connected := slices.ContainsFunc(scenes, func(s *scene) bool { return s.network.open.Load() > 0 })
		if last := tries >= 500; last || !connected {
			// Find itself waits for 0.4s before it fails.
			if goroutines = goleak.Find(goleak.IgnoreAnyFunction("net/http.(*Server).Serve")); last || goroutines == nil {
				break
			}
			tries += 20
		}
		time.Sleep(20 * ms)
	}
	if goroutines != nil {
		t.Errorf("seeds %d to %d: %v", scenes[0].seed, scenes[len(scenes)-1].seed, goroutines)
	}
	for _, s := range scenes {
		if n := s.network.open.Load(); n > 0 {
			t.Errorf("%d connections are left\n%v", n, s)
		}
		for _, c := range s.calls {
			if n := c.unclosed.Load(); n != 0 {
				c.errorf("request bodies were opened %d times more than they were closed", n)
			}
			if slices.ContainsFunc(c.story.of(baseCalled), func(e entry) bool { return e.ctx.Err() == nil }) {
				c.errorf("the context of an attempt has not ended")
			}
		}
	}
}
