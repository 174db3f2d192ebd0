package test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/test/cluster"
)

var unavailable = cluster.Answer(503, ms)

// overCluster runs f on n replicas, for both protocols and on fake time.
func overCluster(t *testing.T, n int, f func(*testing.T, *cluster.Cluster)) {
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		bubble(t, name, func(t *testing.T) { f(t, cluster.New(t, n, http2)) })
	}
}

// succeed makes n GETs in turn, 10 ms apart.
func succeed(t *testing.T, rt http.RoundTripper, n int, url string) {
	t.Helper()
	for range n {
		fetch(rt, get(t, url)).want(t, 200)
		time.Sleep(10 * ms)
	}
}

func pooled(c *cluster.Cluster, p rebound.Policy, edit func(*http.Transport)) *rebound.Transport {
	tr := c.Transport(p)
	edit(tr.Base.(*rebound.Pool).Base)
	return tr
}

func TestEveryAddressSeesTheName(t *testing.T) {
	overCluster(t, 3, func(t *testing.T, c *cluster.Cluster) {
		for _, r := range c.Replicas {
			r.Handle(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprint(w, r.Host, " ", r.TLS.ServerName, " ", r.Close)
			})
		}
		tr := c.Transport(rebound.Policy{Balance: true})
		pool := tr.Base
		tr.Base = step(func(req *http.Request) (*http.Response, error) {
			defer equal(t, "the URL that a signer sees", req.URL.String(), cluster.URL)
			return pool.RoundTrip(req)
		})
		for range 60 {
			fetch(tr, get(t, cluster.URL)).wantBody(t, "www.api.test www.api.test false")
			time.Sleep(ms)
		}
		equal(t, "every replica had calls", slices.Min(c.Requests()) > 0, true)
	})
}

func TestGuardInTheDialerHolds(t *testing.T) {
	errGuard := errors.New("not allowed")
	guarded := func(c *cluster.Cluster, refuses func(addr string) bool) *rebound.Transport {
		return pooled(c, rebound.Policy{Balance: true}, func(base *http.Transport) {
			base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				if refuses(addr) {
					return nil, errGuard
				}
				return c.Dial(ctx, network, addr)
			}
		})
	}
	overCluster(t, 3, func(t *testing.T, c *cluster.Cluster) {
		tr := guarded(c, func(addr string) bool { return strings.HasPrefix(addr, "www.") })
		for range 20 {
			wantIs(t, fetch(tr, get(t, cluster.URL)).err, errGuard)
			time.Sleep(sec)
		}
		equal(t, "lookups of a name that it refuses", c.Lookups(), 0)

		succeed(t, guarded(c, func(addr string) bool { return addr == "192.0.2.2:443" }), 100, cluster.URL)
		requests := c.Requests()
		equal(t, "requests to an address that it refuses, and to another", fmt.Sprint(requests[1], requests[2] > 0), "0 true")

		before, _ := c.Connections()
		succeed(t, guarded(c, func(addr string) bool { return !strings.HasPrefix(addr, "www.") }), 300, cluster.URL)
		after, _ := c.Connections()
		between(t, "connections when it takes only the name", after-before, 1, 3)
	})
}

func TestNewClientSteersOnlyItsOwnDials(t *testing.T) {
	dialer := new(net.Dialer)
	for name, c := range map[string]struct {
		edit    func(*rebound.Transport, *http.Transport, *url.URL)
		steered bool
	}{
		"as it is": {func(*rebound.Transport, *http.Transport, *url.URL) {}, true},
		"a wrapped dialer": {func(_ *rebound.Transport, base *http.Transport, u *url.URL) {
			dial := base.DialContext
			base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				if addr != u.Host {
					t.Errorf("it was asked for %s", addr)
				}
				return dial(ctx, network, addr)
			}
		}, true},
		"a Pool beneath a wrapper": {func(tr *rebound.Transport, base *http.Transport, _ *url.URL) {
			tr.Base = wrapped(&rebound.Pool{Base: base})
		}, true},
		"Wrap": {func(tr *rebound.Transport, _ *http.Transport, _ *url.URL) {
			tr.Base = tr.Wrap(func(base http.RoundTripper) http.RoundTripper { return wrapped(base) }).Base
		}, true},
		"a replaced dialer": {func(_ *rebound.Transport, base *http.Transport, _ *url.URL) { base.DialContext = dialer.DialContext }, false},
		"a wrapped Base":    {func(tr *rebound.Transport, base *http.Transport, _ *url.URL) { tr.Base = wrapped(base) }, false},
		"a foreign Base":    {func(tr *rebound.Transport, _ *http.Transport, _ *url.URL) { tr.Base = pool(t) }, false},
		"an IP literal":     {func(_ *rebound.Transport, _ *http.Transport, u *url.URL) { u.Host = "127.0.0.1:" + u.Port() }, false},
		"a proxy": {func(_ *rebound.Transport, base *http.Transport, u *url.URL) {
			base.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.api.test:" + u.Port()})
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			text, questions := cluster.OnLoopback(t, reply(503), reply(200))
			u, _ := url.Parse(text)
			tr := rebound.NewClient(rebound.Policy{MaxAttempts: 2, BaseDelay: ms, Balance: true}).Transport.(*rebound.Transport)
			base := tr.Base.(*http.Transport)
			base.Proxy = nil
			c.edit(tr, base, u)
			equal(t, "the retry went to the second address", fetch(tr, get(t, u.String())).status == 200, c.steered)
			if !c.steered {
				between(t, "questions, of which the dial asks one", int(questions.Load()), 0, 1)
			}
		})
	}
}

func TestWrapKeepsEverySetting(t *testing.T) {
	tr := &rebound.Transport{Policy: rebound.Policy{MaxAttempts: 2}, DisableThrottle: true, PolicyFor: func(*http.Request, *rebound.Policy) {}}
	fields := reflect.ValueOf(tr.Wrap(func(base http.RoundTripper) http.RoundTripper {
		equal(t, "a nil Base has a stand-in", base != nil, true)
		return answer(200)
	})).Elem()
	for i := range fields.NumField() {
		equal(t, fields.Type().Field(i).Name+" is lost", fields.Field(i).CanSet() && fields.Field(i).IsZero(), false)
	}
}

func TestProxiedRequestsOfAKnownNameCauseNoLookup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := cluster.New(t, 2, false)
		tr := pooled(c, rebound.Policy{MaxAttempts: 1}, func(base *http.Transport) {
			base.Proxy = func(req *http.Request) (*url.URL, error) {
				if req.URL.Path == "/direct" {
					return nil, nil
				}
				return url.Parse("https://proxy.api.test")
			}
		})
		succeed(t, tr, 1, cluster.URL+"direct")
		c.Replicas[0].Handle(unavailable)
		for range 5 {
			time.Sleep(time.Minute)
			equal(t, "failed", fetch(tr, get(t, cluster.URL)).err != nil, true)
		}
		equal(t, "lookups", c.Lookups(), 0)
	})
}

func TestPoolKeepsNetHTTPFromResendingAPost(t *testing.T) {
	for _, code := range []uint32{0x7, 0x1} {
		fault, sends := counting(reset(code))
		url := h2Faults(t, 1000, fault)
		pool := &rebound.Pool{Base: h2Pool(t)}
		wantError(t, fetch(newRig(pool, quick()), post(t, url)).err, rebound.ReasonUnsafe, 1)
		equal(t, "sends", sends.Load(), 1)
		pool.CloseIdleConnections()
	}
}

func TestPlainPostIsAppliedOnceAmongAddresses(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	coin := func() bool { return random.IntN(2) == 0 }
	for range 100 {
		http2, p := coin(), rebound.Policy{Balance: coin(), Hedge: coin(), FailFast: coin()}
		var faults [3]string
		for i := range faults {
			faults[i] = []string{"", "refuses", "unrouted", "certificate", "503", "502", "aborts", "hangs"}[random.IntN(8)]
		}
		synctest.Test(t, func(t *testing.T) {
			c := cluster.New(t, 3, http2)
			var applied atomic.Int32
			for i, r := range c.Replicas {
				r.Set(map[string]cluster.State{"refuses": cluster.Refusing, "unrouted": cluster.Unrouted}[faults[i]])
				then := map[string]http.HandlerFunc{"": reply(200), "502": reply(502), "aborts": abort, "hangs": neverReply}[faults[i]]
				if r.Handle(unavailable); then != nil {
					r.Handle(func(w http.ResponseWriter, req *http.Request) { applied.Add(1); then(w, req) })
				} else if faults[i] == "certificate" {
					r.Distrust()
				}
			}
			var done rebound.Event
			p.OnDone = func(e rebound.Event) { done = e }
			tr := c.Transport(p)
			for range 6 {
				got := fetch(tr, post(t, cluster.URL))
				if n := applied.Swap(0); n > 1 || n == 1 && got.status != 200 && !done.MaybeApplied {
					t.Fatalf("%q: applied %d times; got %+v", faults, n, got)
				}
			}
		})
	}
}

func TestDNSOutageChangesNothing(t *testing.T) {
	overCluster(t, 3, func(t *testing.T, c *cluster.Cluster) {
		tr := c.Transport(rebound.Policy{Balance: true, MaxAttempts: 1})
		succeed(t, tr, 30, cluster.URL)
		c.List()
		for range 30 {
			time.Sleep(20 * sec)
			succeed(t, tr, 1, cluster.URL)
		}
		c.Requests()
		succeed(t, tr, 60, cluster.URL)
		equal(t, "every replica has calls", slices.Min(c.Requests()) > 0, true)
	})
}

func TestMachineWithTwoFamiliesCountsOnce(t *testing.T) {
	overCluster(t, 2, func(t *testing.T, c *cluster.Cluster) {
		c.Add(t, netip.MustParseAddr("2001:db8::1"))
		c.List(c.Replicas...)
		succeed(t, c.Transport(rebound.Policy{Balance: true}), 60, cluster.URL)
		requests := c.Requests()
		equal(t, "requests to the second, and over IPv6", fmt.Sprint(requests[1] > 0, requests[2]), "true 0")
	})
}

func TestRotatingDNSStillSpreadsConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := cluster.New(t, 3, false)
		var turn atomic.Int32
		tr := pooled(c, rebound.Policy{}, func(base *http.Transport) {
			base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				equal(t, "what is dialled", addr, "www.api.test:443")
				return c.Dial(ctx, network, netip.AddrPortFrom(c.Replicas[turn.Add(1)%3].Addr, 443).String())
			}
		})
		for range 5 {
			crowd(t.Context(), tr, 9, cluster.URL)
			equal(t, "requests", fmt.Sprint(c.Requests()), "[3 3 3]")
			time.Sleep(20 * sec)
		}
	})
}

func TestWhichConnectionARetryRetires(t *testing.T) {
	overCluster(t, 2, func(t *testing.T, c *cluster.Cluster) {
		c.Replicas[0].Handle(unavailable)
		succeed(t, c.Transport(rebound.Policy{}), 10, cluster.URL)
		made, _ := c.Connections()
		equal(t, "connections to a sick address and a healthy one", made, 2)
	})
	overCluster(t, 1, func(t *testing.T, c *cluster.Cluster) {
		c.Replicas[0].Handle(func(w http.ResponseWriter, _ *http.Request) {
			if made, _ := c.Connections(); made == 1 { // as behind a layer-4 balancer
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		succeed(t, c.Transport(rebound.Policy{}), 3, cluster.URL)
	})
}

func TestHealthyCallCostsAPoolNoAllocation(t *testing.T) {
	url, _ := cluster.OnLoopback(t, func(http.ResponseWriter, *http.Request) {})
	allocs := func(base http.RoundTripper) float64 {
		tr, req := &rebound.Transport{Base: base}, get(t, url)
		defer tr.CloseIdleConnections()
		least := 1e9
		for range 5 { // the race detector's sync.Pool drops things at random
			least = min(least, testing.AllocsPerRun(200, func() { fetch(tr, req) }))
		}
		return least
	}
	between(t, "further allocations", allocs(&rebound.Pool{Base: new(http.Transport)})-allocs(new(http.Transport)), -1, 0)
}

func TestBalanceRetriesAtOnceOnlyOnce(t *testing.T) {
	overCluster(t, 4, func(t *testing.T, c *cluster.Cluster) {
		r := newRig(c.Transport(rebound.Policy{}).Base, rebound.Policy{Balance: true, Jitter: noJitter, MaxAttempts: 4})
		for _, replica := range c.Replicas {
			replica.Handle(unavailable)
		}
		fetch(r, get(t, cluster.URL)).want(t, 503)
		equal(t, "waits", fmt.Sprint(r.retries[0].Wait, r.retries[1].Wait, r.retries[2].Wait), "0s 1s 2s")
		equal(t, "requests", fmt.Sprint(c.Requests()), "[1 1 1 1]")
	})
}

func TestDownloadResumesAtItsReplica(t *testing.T) {
	overCluster(t, 4, func(t *testing.T, c *cluster.Cluster) {
		for i, r := range c.Replicas { // each has other bytes under one ETag
			r.Handle(cutAt(400, new(atomic.Int64), file(strings.Repeat(fmt.Sprint(i), 1000), "ETag", `"a"`)))
		}
		tr := c.Transport(rebound.Policy{Balance: true})
		for range 10 {
			got := fetch(tr, get(t, cluster.URL)).want(t, 200)
			got.wantBody(t, strings.Repeat(got.body[:1], 1000))
		}
	})
}

func TestBadCertificateMovesACallOnAtOnce(t *testing.T) {
	overCluster(t, 3, func(t *testing.T, c *cluster.Cluster) {
		c.Replicas[0].Distrust()
		between(t, "time", fetch(c.Transport(rebound.Policy{}), post(t, cluster.URL)).want(t, 200).took, 0, 20*ms)

		c.Replicas[1].Distrust()
		c.Replicas[2].Distrust()
		tr := c.Transport(rebound.Policy{})
		for range 30 {
			got := fetch(tr, post(t, cluster.URL))
			_, raw := got.err.(*tls.CertificateVerificationError) //nolint:errorlint // it must come as it is
			equal(t, "that error, at once", raw && got.took < 20*ms, true)
		}
	})
}

var errCertificate = &tls.CertificateVerificationError{Err: errors.New("expired")}

func TestHandshakeFailureAmongEndpoints(t *testing.T) {
	bad := traced(false, fail(errCertificate))
	bubble(t, "moves on, and does not come back", func(t *testing.T) {
		r, f := overRegions(rebound.Policy{}, map[string]step{"eu": play(answer(503), answer(200)).RoundTrip, "us": bad, "ap": bad})
		equal(t, "time", fetch(r, post(t, regions[0])).want(t, 200).took, sec)
		equal(t, "order", f.called(), "eu us ap eu")
	})
	bubble(t, "ends the call if it is everywhere", func(t *testing.T) {
		r, _ := overRegions(rebound.Policy{}, map[string]step{"eu": bad, "us": bad, "ap": bad})
		for range 50 {
			got := fetch(r, get(t, regions[0]))
			equal(t, "error and time", got.err == error(errCertificate) && got.took == 0, true) //nolint:errorlint // it must come as it is
		}
	})
	bubble(t, "or if a POST may have left", func(t *testing.T) {
		r, f := overRegions(rebound.Policy{}, map[string]step{"eu": traced(true, fail(errCertificate))})
		wantIs(t, fetch(r, post(t, regions[0])).err, errCertificate)
		equal(t, "order", f.called(), "eu")
	})
}

func TestAttemptWithoutAConnectionMovesOn(t *testing.T) {
	connecting := traced(false, hang)
	for limit, want := range map[time.Duration]time.Duration{0: 3 * sec, 4 * sec: sec, 1500 * ms: 500 * ms} {
		synctest.Test(t, func(t *testing.T) {
			r, _ := overRegions(rebound.Policy{Budget: limit}, map[string]step{"eu": connecting})
			equal(t, "time", fetch(r, post(t, regions[0])).want(t, 200).took, want)
		})
	}
	for name, c := range map[string]struct {
		p     rebound.Policy
		steps map[string]step
		want  string
	}{
		"a POST that has one stays":     {steps: map[string]step{"eu": traced(true, slowly(20*sec, answer(200)))}, want: "eu"},
		"a Base that does not say":      {steps: map[string]step{"eu": slowly(20*sec, answer(200))}, want: "eu"},
		"the last attempt stays":        {rebound.Policy{MaxAttempts: 1}, map[string]step{"eu": traced(false, slowly(5*sec, answer(200)))}, "eu"},
		"so does the last endpoint":     {steps: map[string]step{"eu": connecting, "us": connecting, "ap": traced(false, slowly(5*sec, answer(200)))}, want: "eu us ap"},
		"and the second half of a call": {rebound.Policy{Budget: 1500 * ms}, map[string]step{"eu": connecting, "us": traced(false, slowly(900*ms, answer(200)))}, "eu us"},
	} {
		bubble(t, name, func(t *testing.T) {
			r, f := overRegions(c.p, c.steps)
			fetch(r, post(t, regions[0])).want(t, 200)
			equal(t, "order", f.called(), c.want)
		})
	}
}

func TestFailFastCountsOnlyWhatIsRetried(t *testing.T) {
	for _, extra := range [][]int{nil, {500}} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(answer(500), rebound.Policy{FailFast: true, MaxAttempts: 1, ExtraStatuses: extra})
			for range 10 {
				fetch(r, get(t, mockURL))
			}
			equal(t, "refused", fetch(r, get(t, mockURL)).err != nil, extra != nil)
		})
	}
}

func TestSickEndpoints(t *testing.T) {
	calls := func(t *testing.T, r *rig, n int, gap time.Duration) {
		for range n {
			fetch(r, get(t, regions[0]))
			time.Sleep(gap)
		}
	}
	bubble(t, "a call a minute is served too", func(t *testing.T) {
		r, f := overRegions(rebound.Policy{}, map[string]step{"eu": answer(500)})
		calls(t, r, 108, time.Minute)
		between(t, "calls to the primary", strings.Count(f.called(), "eu"), 9, 8+5)
	})
	bubble(t, "if all are sick, each call is sent once", func(t *testing.T) {
		r, f := overRegions(rebound.Policy{FailFast: true}, map[string]step{"eu": answer(500), "us": answer(500), "ap": answer(500)})
		calls(t, r, 30, ms)
		f.called()
		calls(t, r, 100, ms)
		equal(t, "requests", f.called(), strings.TrimSpace(strings.Repeat("eu ", 100)))
	})
	bubble(t, "501 and 4xx do not count", func(t *testing.T) {
		for _, status := range []int{501, 404} {
			r, f := overRegions(rebound.Policy{}, map[string]step{"eu": answer(status)})
			calls(t, r, 50, ms)
			equal(t, "calls to the primary", strings.Count(f.called(), "eu"), 50)
		}
	})
}

func TestBalanceSpreadsOverEndpoints(t *testing.T) {
	for name, c := range map[string]struct {
		primary step
		lo, hi  int
	}{
		"well":        {slowly(20*ms, answer(200)), 250, 420},
		"answers 500": {answer(500), 3, 20},
		"slow":        {slowly(200*ms, answer(200)), 1, 20},
		"frozen":      {hang, 1, 20},
	} {
		bubble(t, name, func(t *testing.T) {
			usual := slowly(20*ms, answer(200))
			r, f := overRegions(rebound.Policy{Balance: true}, map[string]step{"eu": c.primary, "us": usual, "ap": usual})
			var wg sync.WaitGroup
			for range 1000 {
				wg.Go(func() { fetch(r, get(t, regions[0])) })
				time.Sleep(10 * ms)
			}
			wg.Wait()
			between(t, "calls to the first of three", strings.Count(f.called(), "eu"), c.lo, c.hi)
		})
	}
}
