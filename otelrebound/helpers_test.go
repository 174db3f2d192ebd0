package otelrebound_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/otelrebound"
)

// api is the URL for a Base that dials nothing.
const api = "https://api.test/"

// steady waits 1s, 2s, 4s and 8s.
func steady() rebound.Policy { return rebound.Policy{Jitter: rebound.Jitter{Low: 1, High: 1}} }

// A rig is an instrumented Transport, and the real SDK that it reports to.
type rig struct {
	http.RoundTripper
	t        *testing.T
	tracers  *sdktrace.TracerProvider
	recorder *tracetest.SpanRecorder
	reader   *sdkmetric.ManualReader
}

func instrument(t *testing.T, retries *rebound.Transport, opts ...otelrebound.Option) *rig {
	r := &rig{t: t, recorder: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	r.tracers = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.recorder))
	r.RoundTripper = otelrebound.NewTransport(retries, append([]otelrebound.Option{
		otelrebound.WithTracerProvider(r.tracers),
		otelrebound.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader), sdkmetric.WithCardinalityLimit(0))),
		otelrebound.WithPropagators(propagation.TraceContext{}),
	}, opts...)...)
	return r
}

func request(ctx context.Context, method, url string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		panic(err)
	}
	return req
}

// fetch makes one call, and reads its body.
func fetch(rt http.RoundTripper, req *http.Request) (string, error) {
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func (r *rig) get(url string) string {
	r.t.Helper()
	body, err := fetch(r, request(r.t.Context(), http.MethodGet, url))
	must(r.t, err)
	return body
}

// spans returns those with a name, in the order in which they began. All must have ended.
func (r *rig) spans(name string) (found []sdktrace.ReadOnlySpan) {
	r.t.Helper()
	equal(r.t, "spans ended", len(r.recorder.Ended()), len(r.recorder.Started()))
	for _, span := range r.recorder.Started() {
		if span.Name() == name {
			found = append(found, span)
		}
	}
	return found
}

// wantSpans compares the spans with a name by their status and attributes.
// It leaves out those that say where a request went.
func (r *rig) wantSpans(name string, want ...string) {
	r.t.Helper()
	var got []string
	for _, span := range r.spans(name) {
		got = append(got, span.Status().Code.String()+" "+brief(span.Attributes()))
	}
	sameLines(r.t, name, got, want)
}

func (r *rig) collect() metricdata.ResourceMetrics {
	var all metricdata.ResourceMetrics
	must(r.t, r.reader.Collect(r.t.Context(), &all))
	return all
}

// A series is a counter's value or a histogram's sum, under one set of labels.
type series struct {
	labels attribute.Set
	total  float64
}

func (r *rig) series() map[string][]series {
	all := map[string][]series{}
	for _, scope := range r.collect().ScopeMetrics {
		for _, m := range scope.Metrics {
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					all[m.Name] = append(all[m.Name], series{p.Attributes, float64(p.Value)})
				}
			case metricdata.Histogram[int64]:
				for _, p := range data.DataPoints {
					all[m.Name] = append(all[m.Name], series{p.Attributes, float64(p.Sum)})
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					all[m.Name] = append(all[m.Name], series{p.Attributes, p.Sum})
				}
			}
		}
	}
	return all
}

// wantMetric is as wantSpans, for a metric's series in sorted order.
func (r *rig) wantMetric(name string, want ...string) {
	r.t.Helper()
	var got []string
	for _, s := range r.series()[name] {
		got = append(got, strings.TrimSpace(fmt.Sprint(brief(s.labels.ToSlice()), " ", s.total)))
	}
	slices.Sort(got)
	sameLines(r.t, name, got, want)
}

// brief lists attributes by the last word of their keys.
func brief(attrs []attribute.KeyValue) string {
	var words []string
	for _, kv := range attrs {
		switch name := string(kv.Key[strings.LastIndex(string(kv.Key), ".")+1:]); name {
		case "address", "port", "method", "full", "version":
		default:
			words = append(words, name+"="+kv.Value.String())
		}
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func attr(span sdktrace.ReadOnlySpan, key attribute.Key) string {
	set := attribute.NewSet(span.Attributes()...)
	if value, ok := set.Value(key); ok {
		return value.String()
	}
	return ""
}

type base func(*http.Request) (*http.Response, error)

func (b base) RoundTrip(req *http.Request) (*http.Response, error) { return b(req) }

// script gives its nth request to its nth step. The last step repeats.
func script(steps ...base) base {
	var n atomic.Int64
	return func(req *http.Request) (*http.Response, error) {
		return steps[min(int(n.Add(1)), len(steps))-1](req)
	}
}

// answer takes headers as name, value, name...
func answer(status int, headers ...string) base {
	return func(*http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody}
		for pair := range slices.Chunk(headers, 2) {
			resp.Header.Set(pair[0], pair[1])
		}
		return resp, nil
	}
}

func fail(err error) base {
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

func after(d time.Duration, then base) base {
	return func(req *http.Request) (*http.Response, error) {
		select {
		case <-time.After(d):
			return then(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
}

var hang = after(time.Hour, answer(http.StatusOK))

func listen(t *testing.T, h http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func sameLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got\n\t%s\nwant\n\t%s", what, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}
