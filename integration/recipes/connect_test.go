package recipes

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound/rebound"
)

var (
	readRPC   = connect.Spec{Procedure: "/test.Echo/Read", IdempotencyLevel: connect.IdempotencyNoSideEffects}
	putRPC    = connect.Spec{Procedure: "/test.Echo/Put", IdempotencyLevel: connect.IdempotencyIdempotent}
	writeRPC  = connect.Spec{Procedure: "/test.Echo/Write"}
	streamRPC = connect.Spec{Procedure: "/test.Echo/Watch", StreamType: connect.StreamTypeServer, IdempotencyLevel: connect.IdempotencyNoSideEffects}

	protocols = map[string][]connecthttp.Option{"connect": nil, "grpc": {connecthttp.WithGRPC()}, "grpc-web": {connecthttp.WithGRPCWeb()}}
)

// rpcServer returns connect-go's own server, whose first calls fail with code, and its count of calls.
func rpcServer(code connect.Code, failures int64) (http.Handler, *atomic.Int64) {
	server, calls := connect.NewServer(), new(atomic.Int64)
	for _, spec := range []connect.Spec{readRPC, putRPC, writeRPC, streamRPC} {
		server.Register(connect.Method{Spec: spec, Handler: func(_ context.Context, _ connect.Spec, stream connect.ServerStream) error {
			var msg wrapperspb.StringValue
			if err := stream.Receive(&msg); err != nil {
				return err
			}
			if calls.Add(1) <= failures {
				return connect.NewError(code, badAnswer)
			}
			return stream.Send(&msg)
		}})
	}
	mux := http.NewServeMux()
	connecthttp.Mount(mux, server)
	return mux, calls
}

// connectTo serves h over HTTP/2, and returns the recipe's client for it.
func connectTo(t *testing.T, p rebound.Policy, h http.Handler, opts ...connecthttp.Option) *connect.Client {
	h2c := new(http.Protocols)
	h2c.SetUnencryptedHTTP2(true)
	server := httptest.NewUnstartedServer(h)
	server.Config.Protocols = h2c
	server.Start()
	t.Cleanup(server.Close)
	client := rebound.NewClient(p)
	baseOf(client).(*http.Transport).Protocols = h2c
	t.Cleanup(client.CloseIdleConnections)
	return connect.NewClient(connecthttp.NewTransport(client, server.URL, opts...), ConnectRetries)
}

func callRPC(ctx context.Context, client *connect.Client, spec connect.Spec) (string, error) {
	var answer wrapperspb.StringValue
	if spec.StreamType == connect.StreamTypeUnary {
		err := client.CallUnary(ctx, spec, wrapperspb.String(goodAnswer), &answer)
		return answer.GetValue(), err
	}
	stream, err := client.CallServerStream(ctx, spec, wrapperspb.String(goodAnswer))
	if err != nil {
		return "", err
	}
	defer stream.Close()
	err = stream.Receive(&answer)
	return answer.GetValue(), err
}

func TestConnect(t *testing.T) {
	for protocol, opts := range protocols {
		for name, tc := range map[string]struct {
			spec            connect.Spec
			code            connect.Code
			failures, calls int64
		}{
			"a read":                {readRPC, connect.CodeUnavailable, 2, 3},
			"an idempotent write":   {putRPC, connect.CodeUnavailable, 2, 3},
			"a lasting failure":     {readRPC, connect.CodeUnavailable, 100, attempts},
			"another code":          {readRPC, connect.CodeInternal, 1, 1},
			"a plain write":         {writeRPC, connect.CodeUnavailable, 1, 1},
			"a plain write, as 429": {writeRPC, connect.CodeResourceExhausted, 1, 1},
			"a stream":              {streamRPC, connect.CodeUnavailable, 1, 1},
		} {
			t.Run(protocol+"/"+name, func(t *testing.T) {
				h, calls := rpcServer(tc.code, tc.failures)
				text, err := callRPC(bounded(t), connectTo(t, quick(), h, opts...), tc.spec)
				equal(t, "calls", calls.Load(), tc.calls)
				if tc.calls <= tc.failures {
					equal(t, "code", connect.CodeOf(err), tc.code)
					equal(t, "message", as[*connect.Error](t, err).Message(), badAnswer)
					return
				}
				must(t, err)
				equal(t, "answer", text, goodAnswer)
			})
		}
	}
}

// grpc-go and Envoy put an early status in the headers, where connect-go's server uses trailers.
func TestConnectReadsAStatusInTheHeaders(t *testing.T) {
	h, _ := rpcServer(0, 0)
	s := &script{steps: []http.HandlerFunc{reply(http.StatusOK, "", "Content-Type", "application/grpc", "Grpc-Status", "14"), h.ServeHTTP}}
	text, err := callRPC(bounded(t), connectTo(t, quick(), s, connecthttp.WithGRPC()), readRPC)
	must(t, err)
	equal(t, "answer", text, goodAnswer)
	s.requests(t, 2)
}

func TestConnectAfterAProxyFails(t *testing.T) {
	for spec, requests := range map[connect.Spec]int{readRPC: attempts, writeRPC: 1, streamRPC: 1} {
		t.Run(spec.Procedure, func(t *testing.T) {
			s := &script{steps: []http.HandlerFunc{reply(http.StatusBadGateway, "", "Content-Type", "text/html")}}
			_, err := callRPC(bounded(t), connectTo(t, quick(), s), spec)
			equal(t, "code", connect.CodeOf(err), connect.CodeUnavailable)
			s.requests(t, requests)
		})
	}
}

// inMemoryRPC returns the recipe's client over a memoryPool.
func inMemoryRPC(p rebound.Policy, h http.Handler, think, stall time.Duration) *connect.Client {
	client := rebound.NewClient(p)
	inMemory(client.Transport, h, think, stall)
	return connect.NewClient(connecthttp.NewTransport(client, "http://127.0.0.1"), ConnectRetries)
}

func TestConnectStreamMayBeSilentForHours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := rpcServer(0, 0)
		text, err := callRPC(t.Context(), inMemoryRPC(rebound.InteractivePolicy(time.Second), h, 3*time.Hour, 3*time.Hour), streamRPC)
		must(t, err)
		equal(t, "answer", text, goodAnswer)
	})
}

// A late twin could undo a newer write.
func TestConnectNeverHedgesAnIdempotentWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, calls := rpcServer(0, 0)
		_, err := callRPC(t.Context(), inMemoryRPC(rebound.Policy{HedgeAfter: time.Second}, h, 10*time.Second, 0), putRPC)
		must(t, err)
		equal(t, "calls", calls.Load(), 1)
	})
}
