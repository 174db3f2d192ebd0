package recipes

import (
	"expvar"
	"net/http"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

func TestCounted(t *testing.T) {
	counters := new(expvar.Map)
	p := rebound.Policy{Schedule: []time.Duration{time.Second / 128}, MaxAttempts: 3, Jitter: rebound.Jitter{Low: 1, High: 1}}
	client := rebound.NewClient(Counted(p, counters))
	answer := content([]byte(goodAnswer))
	for _, call := range []struct {
		method string
		steps  []http.HandlerFunc
		fails  bool
	}{
		{http.MethodGet, []http.HandlerFunc{answer}, false},
		{http.MethodGet, []http.HandlerFunc{reply(http.StatusNotFound, "")}, true},
		{http.MethodGet, []http.HandlerFunc{cut(3, answer), unavailable, answer}, false},
		{http.MethodGet, []http.HandlerFunc{unavailable, answer}, false},
		{http.MethodGet, []http.HandlerFunc{unavailable}, true},
		{http.MethodPost, []http.HandlerFunc{hangUp}, true},
	} {
		_, url := serve(t, call.steps...)
		_, err := fetch(bounded(t), client, call.method, url, nil)
		equal(t, "call failed", err != nil, call.fails)
	}
	equal(t, "counters", counters.String(),
		`{"attempts": 11, "calls": 6, "failed_attempts": 1, "failed_permanent": 1, "failed_unsafe": 1, "saved_by_a_retry": 1}`)
}
