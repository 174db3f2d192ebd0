package route

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/hosts"
)

func newConfig(t *testing.T, names ...string) *Config {
	for i := range names {
		names[i] = "http://" + names[i]
	}
	list, err := endpoint.Parse(names)
	if err != nil {
		t.Fatal(err)
	}
	return &Config{Hosts: new(hosts.Table), Endpoints: list, AllWaits: 30 * time.Second}
}

func to(c *Config, host string) *Route {
	r := New(c, &url.URL{Scheme: "http", Host: host, Path: "/x"}, nil)
	return &r
}

func query(retry bool) Query { return Query{Now: time.Now(), Timeout: time.Second, NeedsToken: retry} }

func pick(t *testing.T, r *Route) Target {
	t.Helper()
	target, err := r.Pick(query(false))
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func fail(r *Route, target Target, hint time.Duration) {
	r.Done(target, hosts.Result{Signal: hosts.Failed, Began: time.Now()}, true, hint)
}

// round fails at each backend that the route offers without a wait, and names them.
func round(t *testing.T, r *Route) string {
	t.Helper()
	var names []string
	for target, ok := pick(t, r), true; ok; target, ok = r.Failover(query(false)) {
		names = append(names, target.Entry().Name)
		fail(r, target, 0)
	}
	r.EndRound(query(false), Target{}, 0)
	return strings.Join(names, " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestHostIsRememberedOnlyOnceItFails(t *testing.T) {
	c := newConfig(t)
	r := to(c, "a")
	r.Done(pick(t, r), hosts.Result{Signal: hosts.Answered}, false, 0)
	equal(t, "empty after an answer", c.Hosts.Empty(), true)
	fail(r, pick(t, r), 0)
	equal(t, "known after a failure", c.Hosts.Find("a") != nil, true)
}

func TestOrderOfARound(t *testing.T) {
	c := newConfig(t, "a", "b", "c")
	r := to(c, "b")
	equal(t, "its own first", round(t, r), "b a c")
	equal(t, "and again", round(t, r), "b a c")
	r.StayAt(pick(t, r))
	equal(t, "once it must stay", round(t, r), "b")

	resume := New(c, &url.URL{Scheme: "http", Host: "b"}, &c.Endpoints[2])
	equal(t, "with a preferred one", round(t, &resume), "c b a")
}

func TestHintDemotesABackendForEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConfig(t, "a", "b")
		r := to(c, "a")
		fail(r, pick(t, r), time.Minute)
		equal(t, "another call goes to", pick(t, to(c, "a")).Entry().Name, "b")
		last := pick(t, r)
		fail(r, last, 10*time.Second)
		equal(t, "the wait", r.EndRound(query(false), last, 10*time.Second), 10*time.Second)
		time.Sleep(time.Minute)
		equal(t, "later a call goes to", pick(t, to(c, "a")).Entry().Name, "a")
	})
}

func TestFailFastLetsOneProbeThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConfig(t)
		c.FailFast = true
		for range 8 {
			r := to(c, "a")
			fail(r, pick(t, r), 0)
		}
		var down *Down
		_, err := to(c, "a").Pick(query(false))
		equal(t, "refused", errors.As(err, &down), true)
		time.Sleep(down.After)
		equal(t, "a probe", pick(t, to(c, "a")).Probe, true)
		_, err = to(c, "a").Pick(query(false))
		equal(t, "the next is refused", errors.As(err, &down), true)
	})
}

func TestWaitForATokenIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newConfig(t)
		var r *Route
		granted := -1
		for err := error(nil); !errors.Is(err, ErrNoToken) && granted < 100; granted++ {
			r = to(c, "a")
			fail(r, pick(t, r), 0)
			_, err = r.Pick(query(true))
		}
		equal(t, "retries before the throttle holds one", granted, 10)

		r.BackOff(query(true), 10*time.Second)
		var waited time.Duration
		for d, ok := time.Duration(0), true; ok; d, ok = r.TokenWait(time.Second, time.Hour, 0) {
			waited += d
		}
		equal(t, "the wait beside its backoff", waited, c.AllWaits-10*time.Second)
	})
}

func TestHedgesGoElsewhereAndSpendCredit(t *testing.T) {
	c := newConfig(t, "a", "b")
	c.Hedge = true
	r := to(c, "a")
	first := pick(t, r)
	var hedge Target
	for range 10 {
		hedge, _ = r.PickHedge(query(false), first)
		equal(t, "a hedge goes to", hedge.Entry().Name, "b")
	}
	_, ok := r.PickHedge(query(false), first)
	equal(t, "one more", ok, false)
	hedge.Refund()
	_, ok = r.PickHedge(query(false), first)
	equal(t, "after a refund", ok, true)
}
