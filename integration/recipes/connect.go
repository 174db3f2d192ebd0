package recipes

import (
	"context"
	"io"
	"net/http"
	"strings"

	"connectrpc.com/connect/v2"

	"github.com/rebound/rebound"
)

// ConnectRetries is an interceptor for a connect.Client whose HTTP client is from rebound.NewClient.
//
//	connect.NewClient(connecthttp.NewTransport(rebound.NewClient(p), url), ConnectRetries)
//
// It works with the Connect, gRPC and gRPC-Web protocols. A unary method with an
// idempotency_level in its schema is sent again after "unavailable", and after
// whatever else the policy retries. Any other unary method is sent again only if
// it never left. A stream gets no retry or timeout, so bound it with its context.
//
// gRPC-Web's "unavailable" is not retried if the handler set a header first,
// since it then comes in the body.
func ConnectRetries(next connect.ClientFunc) connect.ClientFunc {
	return func(ctx context.Context, spec connect.Spec) (connect.ClientStream, error) {
		return next(rebound.WithPolicy(ctx, func(p *rebound.Policy) {
			if spec.StreamType != connect.StreamTypeUnary {
				*p = rebound.Policy{MaxAttempts: 1, AttemptTimeout: rebound.NoLimit, StallTimeout: rebound.NoLimit}
				return
			}
			idempotent, yours := p.AssumeIdempotent || spec.IdempotencyLevel != connect.IdempotencyUnknown, p.Classify
			p.Classify = func(e rebound.Event, v *rebound.Verdict) {
				v.Retry = v.Retry || e.Response != nil && grpcUnavailable(e.Response)
				v.Safe = idempotent || v.Safe && e.Response == nil // a handler can answer 503 after its work
				if yours != nil {
					yours(e, v)
				}
			}
		}), spec)
	}
}

// grpcUnavailable looks in the headers, and in the trailers if no message precedes them.
func grpcUnavailable(r *http.Response) bool {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
		return false
	}
	_, err := io.ReadFull(r.Body, make([]byte, 1))
	return r.Header.Get("Grpc-Status") == "14" || err == io.EOF && r.Trailer.Get("Grpc-Status") == "14"
}
