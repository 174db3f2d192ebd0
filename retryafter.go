package rebound

import (
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

// RetryAfter returns how long a response's headers ask the client to wait.
// The first readable one of these wins:
//
//   - retry-after-ms, x-ms-retry-after-ms or x-amz-retry-after, in milliseconds;
//   - Retry-After: seconds (decimals too), a date, or a Unix time within a year
//     of now;
//   - the latest reset among the quotas of which nothing remains. A quota is the
//     RateLimit header, or a pair such as X-RateLimit-Remaining and
//     X-RateLimit-Reset, x-ratelimit-remaining-tokens and x-ratelimit-reset-tokens,
//     x-user-limit-24hour-remaining and -reset, or x-ms-user-quota-remaining and
//     -resets-after: any whose name has limit or quota in it. A reset is seconds,
//     a duration such as 6m0s or 00:06:00, a date, or a Unix time in seconds or
//     milliseconds.
//
// An absolute time counts from the response's Date if it has one, so that the
// two clocks need not agree, and else from now. A time in the past gives zero,
// and a huge value gives [NoLimit]. Only the first KiB of each header is read.
func RetryAfter(h http.Header, now time.Time) (time.Duration, bool) {
	return hint.Wait(h, now)
}
