package recipes

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"golang.org/x/oauth2"

	"github.com/rebound/rebound"
)

var fixedToken = oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "fake"})

func unsigned(next http.RoundTripper) http.RoundTripper { return next }

// covered is all that a signature might cover, in the place of one.
func covered(h http.Header, body []byte) string {
	return fmt.Sprintf("%s|%s|%s|%s", h.Get("Authorization"), h.Get("Traceparent"), h.Get("Range"), body)
}

// sign consumes the body, as a signer that hashes it has to.
func sign(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		var body []byte
		if req.Body != nil {
			defer req.Body.Close()
			var err error
			if body, err = io.ReadAll(req.Body); err != nil {
				return nil, err
			}
			req.Body = io.NopCloser(bytes.NewReader(body))
		}
		req.Header.Set("Signature", covered(req.Header, body))
		return next.RoundTrip(req)
	})
}

func TestLayeredSpanAndSignatureForEachAttempt(t *testing.T) {
	otel.SetTextMapPropagator(propagation.TraceContext{})
	answer := content([]byte(goodAnswer))
	for name, tc := range map[string]struct {
		method, body string
		steps        []http.HandlerFunc
	}{
		"upload":       {http.MethodPut, "payload", []http.HandlerFunc{hangUp, unavailable, answer}},
		"cut download": {http.MethodGet, "", []http.HandlerFunc{cut(3, answer), unavailable, answer}},
	} {
		t.Run(name, func(t *testing.T) {
			s, url := serve(t, tc.steps...)
			recorder := tracetest.NewSpanRecorder()
			tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("test")
			ctx, parent := tracer.Start(bounded(t), "call")
			defer parent.End()

			text, err := fetch(ctx, Layered(quick(), new(rebound.Pool), fixedToken, sign), tc.method, url, strings.NewReader(tc.body))
			must(t, err)
			equal(t, "answer", text, goodAnswer)

			spans := recorder.Ended()
			if len(spans) != len(tc.steps) {
				t.Fatalf("%d spans have ended, want %d", len(spans), len(tc.steps))
			}
			for i, r := range s.requests(t, len(tc.steps)) {
				span, id := spans[i], spans[i].SpanContext()
				attrs := attribute.NewSet(span.Attributes()...)
				resends, _ := attrs.Value("http.request.resend_count")
				equal(t, "resend count", resends.AsInt64(), int64(i))
				equal(t, "parent", span.Parent().SpanID(), parent.SpanContext().SpanID())
				equal(t, "span failed", span.Status().Code == codes.Error, i < len(spans)-1)
				equal(t, "Traceparent", r.header.Get("Traceparent"), fmt.Sprintf("00-%s-%s-01", id.TraceID(), id.SpanID()))
				equal(t, "Signature", r.header.Get("Signature"), covered(r.header, []byte(tc.body)))
			}
		})
	}
}

// The proof that a POST never left is an httptrace, which every layer has to pass on.
func TestLayeredResendsUnsentPOST(t *testing.T) {
	s, url := serve(t, reply(http.StatusOK, goodAnswer))
	var dialled atomic.Bool
	failOneDial := &rebound.Pool{Base: &http.Transport{DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		if !dialled.Swap(true) {
			return nil, &net.OpError{Op: "dial", Net: network, Err: os.ErrDeadlineExceeded}
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}}}
	_, err := fetch(bounded(t), Layered(quick(), failOneDial, fixedToken, sign), http.MethodPost, url, strings.NewReader("payload"))
	must(t, err)
	equal(t, "body", string(s.requests(t, 1)[0].body), "payload")
}

func TestLayeredRetriesAtAnotherAddress(t *testing.T) {
	sick, well := newPod(t, "192.0.2.1", unavailable), newPod(t, "192.0.2.2", content([]byte(goodAnswer)))
	client := Layered(quick(), cluster{sick, well}.pool(t, nil), fixedToken, sign)
	text, err := fetch(bounded(t), client, http.MethodGet, serviceURL, nil)
	must(t, err)
	equal(t, "answer", text, goodAnswer)
	sick.requests(t, 1)
	r := well.requests(t, 1)[0]
	equal(t, "Signature", r.header.Get("Signature"), covered(r.header, nil))
}
