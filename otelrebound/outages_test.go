package otelrebound_test

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/test/cluster"
)

// calls makes n GETs, whatever comes of them.
func (r *rig) calls(n int, gap time.Duration, url string) {
	for range n {
		_, _ = fetch(r, request(r.t.Context(), http.MethodGet, url))
		time.Sleep(gap)
	}
}

func TestOutageIsCountedAndGauged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		told := 0
		r := instrument(t, &rebound.Transport{
			Base:   script(append(slices.Repeat([]base{answer(503)}, 9), answer(200))...),
			Policy: rebound.Policy{FailFast: true, MaxAttempts: 1, OnChange: func(rebound.Change) { told++ }},
		})
		r.calls(9, time.Hour, api)
		r.wantMetric("rebound.backends.down", "backend=host 1")
		r.calls(1, 0, api)
		r.wantMetric("rebound.backends.down", "backend=host 0")
		r.wantMetric("rebound.changes", "change=down 1", "change=up 1")
		equal(t, "changes that the user's hook heard", told, 2)
	})
}

func TestAddressThatNeverComesUpStopsCounting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := cluster.New(t, 2, true)
		c.Replicas[0].Handle(cluster.Answer(http.StatusServiceUnavailable, time.Millisecond))
		r := instrument(t, c.Transport(rebound.Policy{}))
		r.calls(5, time.Minute, cluster.URL)
		r.wantMetric("rebound.backends.down", "backend=address 1")
		r.calls(10, time.Minute, cluster.URL)
		r.wantMetric("rebound.backends.down", "backend=address 0")
	})
}

func TestNewClientKeepsItsPoolAndSpansNameThePeer(t *testing.T) {
	url, _ := cluster.OnLoopback(t, cluster.Answer(http.StatusServiceUnavailable, 0), cluster.Answer(http.StatusOK, 0))
	retries := rebound.NewClient(rebound.Policy{BaseDelay: time.Millisecond}).Transport.(*rebound.Transport)
	retries.Base.(*http.Transport).Proxy = nil
	r := instrument(t, retries)
	r.get(url)
	var peers []string
	for _, span := range r.spans("HTTP GET") {
		peers = append(peers, attr(span, "network.peer.address"))
	}
	sameLines(t, "peers", peers, []string{"127.0.0.1", "127.0.0.2"})
}
