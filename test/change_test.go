package test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/test/cluster"
)

// An operator hears of a policy's changes, and keeps its log.
type operator struct {
	mu      sync.Mutex
	changes []rebound.Change
	log     bytes.Buffer
}

func watch(p *rebound.Policy) *operator {
	o := new(operator)
	p.Slog = slog.New(slog.NewTextHandler(&o.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	p.OnChange = func(c rebound.Change) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.changes = append(o.changes, c)
	}
	return o
}

// heard returns the kind and place of each change.
func (o *operator) heard() string {
	var all []string
	for _, c := range o.changes {
		all = append(all, strings.TrimSpace(fmt.Sprint(c.Kind, " ", c.Host, " ", c.Addr)))
	}
	return strings.Join(all, ", ")
}

// steady makes 100 GETs a second.
func steady(t *testing.T, rt http.RoundTripper, url string, d time.Duration) {
	var wg sync.WaitGroup
	for began := time.Now(); time.Since(began) < d; time.Sleep(10 * ms) {
		wg.Go(func() { fetch(rt, get(t, url)) })
	}
	wg.Wait()
}

// during takes the fault for a share of the requests between 1s and 31s from now.
func during(share float64, fault step) step {
	began, random := time.Now(), rand.New(rand.NewPCG(1, 1))
	var mu sync.Mutex
	return func(req *http.Request) (*http.Response, error) {
		mu.Lock()
		struck := random.Float64() < share
		mu.Unlock()
		if at := time.Since(began); struck && sec <= at && at < 31*sec {
			return fault(req)
		}
		return slowly(5*ms, answer(200))(req)
	}
}

func TestOutageIsOneDownAndOneUp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		share float64
		fault step
	}{
		"refuses": {1, fail(errRefused)}, "503": {1, answer(503)}, "hangs": {1, hang}, "fails over half": {0.7, answer(503)},
	} {
		bubble(t, name, func(t *testing.T) {
			p := rebound.InteractivePolicy(300 * ms)
			o := watch(&p)
			r := newRig(during(c.share, c.fault), p)
			steady(t, r, mockURL+"secret?secret", 40*sec)
			equal(t, "changes", o.heard(), "down api.test, up api.test")
			equal(t, "a secret in the log", strings.Contains(o.log.String(), "secret"), false)
			if c.share == 1 {
				between(t, "time down", o.changes[1].For, 29*sec, 33*sec)
				between(t, "warnings", strings.Count(o.log.String(), "level=WARN"), 2, 199)
				between(t, "debug lines", strings.Count(o.log.String(), "level=DEBUG"), 2800, len(r.giveUps))
			}
		})
		bubble(t, name+", among endpoints", func(t *testing.T) {
			p := rebound.InteractivePolicy(300 * ms)
			o := watch(&p)
			r, _ := overRegions(p, map[string]step{"eu": during(c.share, c.fault)})
			steady(t, r, regions[0], 45*sec)
			equal(t, "changes", o.heard(), "down eu.test, up eu.test")
		})
	}
}

func TestOrdinaryFailuresAreNoNews(t *testing.T) {
	for name, c := range map[string]struct {
		p     rebound.Policy
		share float64
	}{
		"a few":                       {rebound.Policy{FailFast: true, Endpoints: regions}, 0.02},
		"some, at the only host":      {rebound.Policy{FailFast: true}, 0.15},
		"all, but no call keeps away": {rebound.Policy{Hedge: true}, 1},
	} {
		bubble(t, name, func(t *testing.T) {
			o := watch(&c.p)
			steady(t, newRig(during(c.share, answer(503)), c.p), regions[0], 10*sec)
			equal(t, "changes", o.heard(), "")
		})
	}
}

func TestChangeIsOneLogLineWithoutAHook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logged := observer.New(zap.InfoLevel)
		tr := &rebound.Transport{Base: during(1, answer(503)), Policy: rebound.Policy{FailFast: true, MaxAttempts: 1, Logger: zap.New(core)}}
		steady(t, tr, mockURL, 35*sec)
		lines := logged.FilterMessage("rebound: change").All()
		equal(t, "lines", len(lines), 2)
		equal(t, "down", fmt.Sprint(lines[0].Level, lines[0].ContextMap()), "warn map[host:api.test kind:down]")
		equal(t, "up", fmt.Sprint(lines[1].Level, " ", lines[1].ContextMap()["kind"], " ", len(lines[1].Context)), "info up 3")
	})
}

func TestOnChangeMayUseTheClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told atomic.Int32
		tr := &rebound.Transport{Base: during(1, answer(503)), Policy: rebound.Policy{FailFast: true, Limiter: new(rebound.Limiter), MaxAttempts: 1}}
		tr.Policy.OnChange = func(rebound.Change) {
			fetch(tr, get(t, mockURL))
			told.Add(1)
		}
		steady(t, tr, mockURL, 35*sec)
		between(t, "changes", int(told.Load()), 2, 10)
	})
}

func TestChangesOfAnAddress(t *testing.T) {
	overCluster(t, 3, func(t *testing.T, c *cluster.Cluster) {
		p := rebound.Policy{Balance: true, FailFast: true, MaxAttempts: 2}
		o := watch(&p)
		tr := c.Transport(p)
		set := func(h http.HandlerFunc, replicas ...*cluster.Replica) {
			for _, r := range replicas {
				r.Handle(h)
			}
			steady(t, tr, cluster.URL, 3*sec)
		}
		set(nil)
		set(unavailable, c.Replicas[1])
		set(reply(200), c.Replicas[1])
		equal(t, "changes", o.heard(), "down www.api.test 192.0.2.2:443, up www.api.test 192.0.2.2:443")

		o.changes = nil
		set(unavailable, c.Replicas...)
		set(reply(200), c.Replicas...)
		equal(t, "changes when all fail", o.heard(), "down www.api.test, up www.api.test")
	})
}

func TestEventHasTheAddress(t *testing.T) {
	overCluster(t, 2, func(t *testing.T, c *cluster.Cluster) {
		var addrs []string
		c.Replicas[0].Handle(unavailable)
		p := rebound.Policy{OnAttempt: func(e rebound.Event) { addrs = append(addrs, e.Addr) }}
		o := watch(&p)
		succeed(t, c.Transport(p), 3, cluster.URL)
		equal(t, "addresses", strings.ReplaceAll(fmt.Sprint(addrs), "192.0.2", ""), "[.1:443 .2:443 .1:443 .2:443 .2:443]")
		equal(t, "changes", o.heard(), "down www.api.test 192.0.2.1:443")

		addrs = nil
		succeed(t, &rebound.Transport{Base: answer(200), Policy: p}, 1, cluster.URL)
		equal(t, "without a Pool", fmt.Sprintf("%q", addrs), `[""]`)
	})
}

func TestPauseIsToldOnce(t *testing.T) {
	for name, c := range map[string]struct {
		first step
		want  time.Duration
	}{
		"a hint":           {answer(429, "Retry-After", "60"), time.Minute},
		"exactly a second": {answer(429, "Retry-After", "1"), sec},
		"under a second":   {answer(429, "Retry-After", "0.9"), 0},
		"a spent quota":    {answer(200, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "60"), time.Minute},
	} {
		bubble(t, name, func(t *testing.T) {
			p := rebound.Policy{Limiter: &rebound.Limiter{Key: func(*http.Request) string { return "secret" }}}
			o := watch(&p)
			var steps []step
			for i := range 5 { // each announces it a little later
				steps = append(steps, slowly(time.Duration(1+i)*10*ms, c.first))
			}
			crowd(t.Context(), newRig(play(append(steps, answer(200))...), p), 5, mockURL+"secret")
			paused := slices.DeleteFunc(o.changes, func(c rebound.Change) bool { return c.Kind != rebound.ChangePaused })
			if equal(t, "a secret in the log", strings.Contains(o.log.String(), "secret"), false); c.want == 0 {
				equal(t, "pauses", len(paused), 0)
				return
			}
			equal(t, "pauses", fmt.Sprint(paused), fmt.Sprint([]rebound.Change{{Kind: rebound.ChangePaused, Host: "api.test", For: c.want}}))
		})
	}
}

// pausedStore is the Store of a fleet that another process has paused.
type pausedStore struct{ until time.Time }

func (s pausedStore) Take(context.Context, string, time.Duration, int) (time.Duration, bool, error) {
	left := max(time.Until(s.until), 0)
	return left, left == 0, nil
}

func (pausedStore) Pause(context.Context, string, time.Duration) error { return nil }

func TestAnotherProcesssPauseIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := rebound.Policy{Limiter: &rebound.Limiter{Store: pausedStore{time.Now().Add(time.Minute)}}}
		o := watch(&p)
		crowd(t.Context(), newRig(answer(200), p), 5, mockURL)
		equal(t, "changes", o.heard(), "paused api.test")
	})
}
