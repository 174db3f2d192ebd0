package proxies

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

// postAll sends a job of plain POSTs from 200 workers through a proxy, whose backend
// takes 50 ms. It returns how many were lost, and checks that the rest ran once.
func postAll(t *testing.T, program *program, s settings, policy rebound.Policy) int {
	const items, workers = 400, 200
	b := &backend{addr: reservePort(t), ledger: map[string][]int{}}
	b.then = func(http.ResponseWriter, *http.Request) { time.Sleep(50 * time.Millisecond) }
	b.start(t)
	s.Backend = b.addr
	p := startProxy(t, program, s)

	var taken, lost, refused atomic.Int32
	policy.OnRetry = func(rebound.Event) { refused.Add(1) }
	client, _ := clientOf(p, 1, newClient, policy)
	var wg sync.WaitGroup
	began := time.Now()
	for range workers {
		wg.Go(func() {
			for n := taken.Add(1); n <= items; n = taken.Add(1) {
				id := "/" + strconv.Itoa(int(n))
				if !postItem(t, client, p.url()+id, id) {
					lost.Add(1)
				} else if times := len(b.applied(id)); times != 1 {
					t.Errorf("%s was applied %d times", id, times)
				}
			}
		})
	}
	wg.Wait()
	t.Logf("of %d items, %d were lost, with %d retries, in %v", items, lost.Load(), refused.Load(), time.Since(began))
	return int(lost.Load())
}

func postItem(t *testing.T, client *http.Client, url, body string) bool {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return false
	}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}

func TestLimiterLosesNothingAtAProxysLimit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		program  *program
		settings settings
	}{
		"nginx limit_req":  {nginx, settings{Rate: 20, Burst: 2}},
		"nginx limit_conn": {nginx, settings{AtOnce: 5}},
		"haproxy maxconn":  {haproxy, settings{AtOnce: 5}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if lost := postAll(t, c.program, c.settings, rebound.Policy{Limiter: new(rebound.Limiter), Budget: 4 * patience}); lost > 0 {
				t.Errorf("%d items were lost", lost)
			}
			if postAll(t, c.program, c.settings, rebound.Policy{MaxAttempts: 1}) == 0 {
				t.Error("a plain worker pool lost nothing either, so the limit does not bind")
			}
		})
	}
}
