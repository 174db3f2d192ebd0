package recipes

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rebound/rebound"
)

func TestPodClientUsesEveryPod(t *testing.T) {
	answer := reply(http.StatusOK, goodAnswer)
	pods := cluster{newPod(t, "192.0.2.1", answer), newPod(t, "192.0.2.2", answer), newPod(t, "192.0.2.3", answer)}
	client := NewPodClient(quick())
	client.Transport.(*rebound.Transport).Base = pods.pool(t, nil)

	// The choice is random, and begins once the lookup has ended.
	ctx := bounded(t)
	for calls := 0; slices.ContainsFunc(pods, func(p pod) bool { return p.served() == 0 }); calls++ {
		if calls == 5000 {
			t.Fatal("a pod got no calls")
		}
		_, err := fetch(ctx, client, http.MethodGet, serviceURL, nil)
		must(t, err)
	}
}

func TestPodClientHidesASickPod(t *testing.T) {
	pods := cluster{newPod(t, "192.0.2.1", unavailable), newPod(t, "192.0.2.2", reply(http.StatusOK, goodAnswer))}
	client := NewPodClient(quick())
	client.Transport.(*rebound.Transport).Base = pods.pool(t, nil)
	for range 50 {
		_, err := fetch(bounded(t), client, http.MethodGet, serviceURL, nil)
		must(t, err)
	}
	pods[1].requests(t, 50)
}

// Behind a ClusterIP each new connection gets the next pod, and all have one address.
func TestAClusterIPNeedsNoBalance(t *testing.T) {
	pods := cluster{newPod(t, "192.0.2.1", unavailable), newPod(t, "192.0.2.1", reply(http.StatusOK, goodAnswer))}
	var dials atomic.Int64
	pool := &rebound.Pool{Lookup: pods[:1].lookup, Base: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return pods[(dials.Add(1)-1)%2].dial(ctx) },
	}}
	defer pool.CloseIdleConnections()
	client := &http.Client{Transport: &rebound.Transport{Base: pool, Policy: quick()}}
	text, err := fetch(bounded(t), client, http.MethodGet, serviceURL, nil)
	must(t, err)
	equal(t, "answer", text, goodAnswer)
}
