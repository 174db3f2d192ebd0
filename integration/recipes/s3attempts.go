package recipes

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/rebound/rebound"
)

// shareAttempts counts rebound's retries against the SDK's limit, so that the
// two do not multiply. The SDK calls it once for each operation.
func shareAttempts(stack *middleware.Stack) error {
	return stack.Finalize.Add(new(sharedAttempts), middleware.After)
}

type sharedAttempts struct {
	retries int  // rebound's, in all of the SDK's attempts
	gaveUp  bool // for a reason that the SDK has to respect too
}

func (*sharedAttempts) ID() string { return "rebound" }

func (s *sharedAttempts) HandleFinalize(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
	middleware.FinalizeOutput, middleware.Metadata, error,
) {
	var attempt, limit int
	if req, ok := in.Request.(*smithyhttp.Request); ok {
		_, _ = fmt.Sscanf(req.Header.Get("Amz-Sdk-Request"), "attempt=%d; max=%d", &attempt, &limit)
	}
	out, metadata, err := next.HandleFinalize(rebound.WithPolicy(ctx, s.watch), in)
	if err != nil && (s.gaveUp || s.retries > 0 && attempt+s.retries >= limit) {
		err = finalError{err}
	}
	return out, metadata, err
}

func (s *sharedAttempts) watch(p *rebound.Policy) {
	yours := p.Classify
	p.Classify = func(e rebound.Event, v *rebound.Verdict) {
		if yours != nil {
			yours(e, v)
		}
		if !e.Resuming && e.Elapsed > 5*time.Minute {
			v.Retry = false // the signature is getting old, and only the SDK can renew it
		}
	}
	p.OnRetry = andThen(p.OnRetry, func(rebound.Event) { s.retries++ })
	p.OnGiveUp = andThen(p.OnGiveUp, func(e rebound.Event) {
		// The SDK can rewind a file, and decides for itself whether to repeat a POST.
		unsafePOST := e.Reason == rebound.ReasonUnsafe && e.Request.Method == http.MethodPost
		s.gaveUp = e.Reason != rebound.ReasonBody && !unsafePOST
	})
}

func andThen(first, second func(rebound.Event)) func(rebound.Event) {
	if first == nil {
		return second
	}
	return func(e rebound.Event) { first(e); second(e) }
}

// A finalError is one that the SDK does not retry.
type finalError struct{ error }

func (finalError) RetryableError() bool { return false }
func (e finalError) Unwrap() error      { return e.error }
