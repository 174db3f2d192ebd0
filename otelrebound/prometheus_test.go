package otelrebound_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/otelrebound"
)

// scrape returns the exporter's page after a success, a recovery and a give-up,
// and the outage of another host.
func scrape(t *testing.T) string {
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo())
	must(t, err)
	r := instrument(t, &rebound.Transport{
		Base:   script(answer(200), answer(503), answer(200), answer(503)),
		Policy: rebound.Policy{MaxAttempts: 2, BaseDelay: 1},
	}, otelrebound.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))
	for range 3 {
		r.get(api)
	}
	failFast := rebound.WithPolicy(t.Context(), func(p *rebound.Policy) { p.FailFast, p.MaxAttempts = true, 1 })
	for range 8 {
		_, _ = fetch(r, request(failFast, http.MethodGet, "http://down.test/"))
	}
	server := listen(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP)
	page, err := fetch(server.Client().Transport, request(t.Context(), http.MethodGet, server.URL))
	must(t, err)
	return page
}

func TestPrometheusGetsTheCounts(t *testing.T) {
	page := scrape(t)
	for _, line := range []string{
		`rebound_calls_total{http_request_method="GET",rebound_outcome="success",server_address="api.test",server_port="443"} 1`,
		`rebound_calls_total{http_request_method="GET",rebound_outcome="recovered",server_address="api.test",server_port="443"} 1`,
		`rebound_calls_total{http_request_method="GET",rebound_outcome="failure",rebound_reason="attempts",server_address="api.test",server_port="443"} 1`,
		`rebound_attempts_total{error_type="503",rebound_kind="first",server_address="api.test",server_port="443"} 2`,
		`rebound_call_attempts_sum{server_address="api.test",server_port="443"} 5`,
		`rebound_call_retries_bucket{server_address="api.test",server_port="443",le="0"} 1`,
		`rebound_changes_total{rebound_change="down",server_address="down.test",server_port="80"} 1`,
		`rebound_backends_down{rebound_backend="host",server_address="down.test",server_port="80"} 1`,
		`# TYPE rebound_backends_down gauge`,
		`rebound_call_hedges_sum{server_address="api.test",server_port="443"} 0`,
		`rebound_call_duration_seconds_count{rebound_outcome="recovered",server_address="api.test",server_port="443"} 1`,
		`rebound_call_waited_seconds_bucket{server_address="api.test",server_port="443",le="3600"} 3`,
		`rebound_call_held_seconds_count{server_address="api.test",server_port="443"} 3`,
	} {
		if !strings.Contains(page, line+"\n") {
			t.Errorf("the page lacks %s", line)
		}
	}
	if t.Failed() {
		t.Log(page)
	}
}

func TestTheManualsQueriesNameWhatIsExported(t *testing.T) {
	manual, err := os.ReadFile("README.md")
	must(t, err)
	_, queries, _ := strings.Cut(string(manual), "```promql")
	names := regexp.MustCompile(`\b(rebound|server)_\w+`).FindAllString(queries, -1)
	if len(names) == 0 {
		t.Fatal("the manual has no queries")
	}
	page := scrape(t)
	for _, name := range names {
		if !regexp.MustCompile(`\b` + name + `[{=]`).MatchString(page) {
			t.Errorf("the manual's %s is not exported", name)
		}
	}
}

func TestPrometheusGetsTheLimitThatWasFound(t *testing.T) {
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo())
	must(t, err)
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	var told rebound.Change
	synctest.Test(t, func(t *testing.T) {
		var next time.Time
		tenASecond := base(func(req *http.Request) (*http.Response, error) {
			if time.Sleep(20 * time.Millisecond); time.Now().Before(next) {
				return answer(429)(req)
			}
			next = time.Now().Add(100 * time.Millisecond)
			return answer(200)(req)
		})
		p := rebound.Policy{MaxAttempts: 1, Limiter: &rebound.Limiter{Key: func(*http.Request) string { return "secret" }}}
		p.OnChange = func(c rebound.Change) { told = c }
		instrument(t, &rebound.Transport{Base: tenASecond, Policy: p}, otelrebound.WithMeterProvider(provider)).calls(100, 0, api)
	})
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	for _, line := range []string{
		fmt.Sprint(`rebound_limit_rate_per_second{server_address="api.test",server_port="443"} `, told.Rate),
		fmt.Sprint(`rebound_limit_in_flight{server_address="api.test",server_port="443"} `, told.InFlight),
	} {
		equal(t, line, told.Rate > 0 && strings.Contains(page.Body.String(), line+"\n"), true)
	}
	equal(t, "the key is on the page", strings.Contains(page.Body.String(), "secret"), false)
}
