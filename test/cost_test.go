package test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rebound/rebound"
)

func TestFirstAttemptIsInlineWithEveryFeatureOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := rebound.InteractivePolicy(sec)
		p.Endpoints, p.Limiter = regions, &rebound.Limiter{Rate: 1000, Burst: 1000, MaxInFlight: 1}
		var stack []byte
		r := newRig(step(func(req *http.Request) (*http.Response, error) {
			stack = debug.Stack()
			return answer(200)(req)
		}), p)
		fetch(r, get(t, regions[0])).want(t, 200)
		equal(t, "Base runs on the caller's goroutine", bytes.Contains(stack, []byte("rebound/test.fetch")), true)
	})
}

func TestAllocationsOfASuccess(t *testing.T) {
	// The length is unknown, so the GET pays for a hash too.
	base := step(func(*http.Request) (*http.Response, error) { return response(200, strings.NewReader("ok")), nil })
	allocs := func(rt http.RoundTripper, req *http.Request) float64 {
		buf := make([]byte, 16)
		return testing.AllocsPerRun(1000, func() {
			resp, err := rt.RoundTrip(req)
			for err == nil {
				_, err = resp.Body.Read(buf)
			}
			if err != io.EOF || resp.Body.Close() != nil {
				t.Fatal(err)
			}
		})
	}
	for req, most := range map[*http.Request]float64{
		request(context.Background(), "GET", mockURL, nil):                                   7,
		request(context.Background(), "POST", mockURL, strings.NewReader(content(1<<10, 1))): 10,
	} {
		between(t, req.Method+"'s allocations over the base", allocs(&rebound.Transport{Base: base}, req)-allocs(base, req), 1, most)
	}
}
