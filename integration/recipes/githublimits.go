package recipes

import (
	"context"
	"errors"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/rebound/rebound"
)

// WaitOutLimits repeats call, which uses a client from NewGitHub, while a rate limit refuses it.
//
// GitHub reports a limit as 429 or as 403. The transport never retries a 403,
// but go-github can tell a limit from a missing permission. If the wait would
// outlast the 15 minutes, the call fails at once, with a *rebound.Error that
// wraps go-github's error.
func WaitOutLimits[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	p := rebound.Policy{MaxAttempts: 3, Budget: 15 * time.Minute}
	p.Classify = func(e rebound.Event, v *rebound.Verdict) {
		var primary *github.RateLimitError
		var secondary *github.AbuseRateLimitError
		switch {
		case errors.As(e.Err, &primary):
			v.After = time.Until(primary.Rate.Reset.Time)
		case errors.As(e.Err, &secondary):
			v.After = secondary.GetRetryAfter() << (e.Attempt - 1) // GitHub asks for longer each time
		default:
			v.Retry = false // the transport has retried all that is safe to
		}
	}
	return rebound.Do(ctx, p, call)
}
