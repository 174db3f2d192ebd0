package rebound_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"go.uber.org/zap"

	"github.com/rebound/rebound"
)

// flakyServer answers with each status in turn, and then with 200.
func flakyServer(statuses ...int) *httptest.Server {
	var count atomic.Int32
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if n := int(count.Add(1)); n <= len(statuses) {
			w.WriteHeader(statuses[n-1])
		}
	}))
}

// show prints how a request ended.
func show(resp *http.Response, err error) {
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
}

func Example() {
	server := flakyServer(503)
	defer server.Close()

	client := rebound.NewClient(rebound.Policy{})
	show(client.Get(server.URL))
	// Output: 200 OK
}

// announcer stands for any transport that you already have.
type announcer struct{ next http.RoundTripper }

func (a announcer) RoundTrip(req *http.Request) (*http.Response, error) {
	fmt.Println("attempt", rebound.Attempt(req.Context()))
	return a.next.RoundTrip(req)
}

// Whatever is in Base runs once for each attempt.
func ExampleTransport() {
	server := flakyServer(502, 429)
	defer server.Close()

	client := &http.Client{Transport: &rebound.Transport{
		Base:   announcer{http.DefaultTransport},
		Policy: rebound.Policy{BaseDelay: 10 * time.Millisecond},
	}}
	show(client.Get(server.URL))
	// Output:
	// attempt 1
	// attempt 2
	// attempt 3
	// 200 OK
}

func ExampleWithPolicy() {
	server := flakyServer(503)
	defer server.Close()
	client := rebound.NewClient(rebound.Policy{})

	// A health check should report the blip, not hide it.
	ctx := rebound.WithPolicy(context.Background(), func(p *rebound.Policy) { p.MaxAttempts = 1 })
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	if err != nil {
		panic(err)
	}
	show(client.Do(req))
	// Output: 503 Service Unavailable
}

// After a 502 a POST may have been applied, so it is sent again only if it has
// a key by which the server can drop the duplicate.
func Example_idempotentPOST() {
	server := flakyServer(502, 502)
	defer server.Close()
	client := rebound.NewClient(rebound.Policy{BaseDelay: 10 * time.Millisecond})

	show(client.Post(server.URL, "text/plain", strings.NewReader("order 17")))

	req, err := http.NewRequest(http.MethodPost, server.URL, strings.NewReader("order 18"))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Idempotency-Key", "order-18")
	show(client.Do(req))
	// Output:
	// 502 Bad Gateway
	// 200 OK
}

// Some APIs report a transient failure in the body of a 200.
func ExamplePolicy_classify() {
	mock := httpmock.NewMockTransport()
	mock.RegisterResponder(http.MethodGet, "https://api.test/report",
		httpmock.NewStringResponder(200, `{"error":"busy"}`).Then(httpmock.NewStringResponder(200, `{"total":3}`)))

	client := &http.Client{Transport: &rebound.Transport{Base: mock, Policy: rebound.Policy{
		BaseDelay: 10 * time.Millisecond,
		Classify: func(e rebound.Event, v *rebound.Verdict) {
			if e.Response == nil {
				return
			}
			if start, _ := io.ReadAll(e.Response.Body); bytes.Contains(start, []byte(`"busy"`)) {
				v.Retry = true
			}
		},
	}}}
	resp, err := client.Get("https://api.test/report")
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	fmt.Println(string(body), err)
	// Output: {"total":3} <nil>
}

func ExamplePolicy_zap() {
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(httpmock.NewStringResponder(503, ""))

	client := &http.Client{Transport: &rebound.Transport{Base: mock, Policy: rebound.Policy{
		Schedule: []time.Duration{10 * time.Millisecond},
		Jitter:   rebound.Jitter{Low: 1, High: 1},
		Logger:   zap.NewExample(),
	}}}
	show(client.Get("https://api.test/hooks/secret"))
	// Output:
	// {"level":"info","msg":"rebound: retrying","method":"GET","scheme":"https","host":"api.test","status":503,"attempt":1,"wait":"10ms"}
	// {"level":"warn","msg":"rebound: giving up","method":"GET","scheme":"https","host":"api.test","status":503,"attempt":2,"reason":"attempts"}
	// 503 Service Unavailable
}

func ExampleEvent_LogValue() {
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(httpmock.NewStringResponder(503, ""))
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTime}))

	client := &http.Client{Transport: &rebound.Transport{Base: mock, Policy: rebound.Policy{
		BaseDelay: time.Millisecond,
		OnGiveUp:  func(e rebound.Event) { logger.Warn("giving up", "http", e) },
	}}}
	show(client.Get("https://api.test/hooks/secret"))
	// Output:
	// level=WARN msg="giving up" http.method=GET http.scheme=https http.host=api.test http.status=503 http.attempt=5 http.reason=attempts
	// 503 Service Unavailable
}

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

// To test your own code, make a mock the Base: httpmock.ActivateNonDefault
// would replace the Transport, retries and all. Then either schedule no waits,
// as here, or keep the real policy and run the test in synctest.Test, where
// waits take no time.
func Example_testing() {
	mock := httpmock.NewMockTransport()
	mock.RegisterResponder(http.MethodGet, "https://api.test/",
		httpmock.NewStringResponder(503, "").Then(httpmock.NewStringResponder(200, "")))

	client := &http.Client{Transport: &rebound.Transport{
		Base:            mock,
		Policy:          rebound.Policy{Schedule: []time.Duration{0}, MaxAttempts: 5},
		DisableThrottle: true, // or one test's failures would hold back the next one's retries
	}}
	show(client.Get("https://api.test/"))
	fmt.Println(mock.GetTotalCallCount(), "requests")
	// Output:
	// 200 OK
	// 2 requests
}

// TestWithoutSleeping is the other way that Example_testing mentions. It needs
// a *testing.T, which an example does not have.
func TestWithoutSleeping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mock := httpmock.NewMockTransport()
		mock.RegisterNoResponder(httpmock.NewStringResponder(503, ""))
		client := &http.Client{Transport: &rebound.Transport{Base: mock}}

		resp, err := client.Get("https://api.test/") // 15 to 30 seconds pass, at once
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if n := mock.GetTotalCallCount(); n != 5 {
			t.Errorf("made %d requests, want 5", n)
		}
	})
}

func ExampleDo() {
	p := rebound.Policy{BaseDelay: time.Millisecond}
	answer, err := rebound.Do(context.Background(), p, func(ctx context.Context) (int, error) {
		if rebound.Attempt(ctx) < 3 {
			return 0, errors.New("the lock is held")
		}
		return 42, nil
	})
	fmt.Println(answer, err)

	_, err = rebound.Do(context.Background(), p, func(context.Context) (int, error) {
		return 0, rebound.Permanent(errors.New("no such lock"))
	})
	fmt.Println(err)
	// Output:
	// 42 <nil>
	// no such lock
}

func ExamplePolicy_DelayRange() {
	for attempt := 1; attempt <= 3; attempt++ {
		fmt.Println(rebound.WebhookPolicy().DelayRange(attempt))
	}
	// Output:
	// 24s 36s true
	// 48s 1m12s true
	// 4m0s 6m0s true
}

// The zero Limiter would do too: it keeps to what the server says.
func ExampleLimiter() {
	server := flakyServer(429)
	defer server.Close()

	client := rebound.NewClient(rebound.Policy{
		BaseDelay: 10 * time.Millisecond,
		Limiter:   &rebound.Limiter{Rate: 100, MaxInFlight: 2},
	})
	var workers sync.WaitGroup
	for range 3 {
		workers.Go(func() { show(client.Post(server.URL, "text/plain", strings.NewReader("item"))) })
	}
	workers.Wait()
	// Output:
	// 200 OK
	// 200 OK
	// 200 OK
}

func ExampleInteractivePolicy() {
	primary, standby := flakyServer(503), flakyServer()
	defer primary.Close()
	defer standby.Close()

	p := rebound.InteractivePolicy(10 * time.Second)
	p.Endpoints = []string{primary.URL, standby.URL}
	p.OnDone = func(e rebound.Event) { fmt.Println("from the standby:", e.Endpoint == standby.URL) }
	show(rebound.NewClient(p).Get(primary.URL + "/prices"))
	// Output:
	// from the standby: true
	// 200 OK
}

func ExamplePolicy_Configure() {
	p := rebound.Policy{MaxAttempts: 3, Budget: time.Minute}
	fmt.Println(p.Configure("budget=10s; retry-status=500,520-522; hedge"))
	fmt.Println(p.Configure("delay=soon"))
	fmt.Println(p.Settings())
	// Output:
	// <nil>
	// rebound: setting "delay": "soon" is not a duration such as 1m30s, 250ms or 0.5
	// attempts=3 budget=10s retry-status=500,520,521,522 hedge
}
