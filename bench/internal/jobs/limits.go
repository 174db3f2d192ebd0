package jobs

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// A Limit is a server's rule for which requests it takes.
type Limit interface {
	// PerSecond returns the rate that it allows in the long run, as it starts.
	PerSecond() float64
	// judge returns a function that gives the status for a request that arrives
	// now, and sets its headers. That is called for one request at a time.
	judge(start time.Time, rng *rand.Rand) func(now time.Time, h http.Header) int
	// earliest returns the soonest that the nth request, from 1, can be taken.
	earliest(n int) time.Duration
}

// Unlimited has no limit.
type Unlimited struct {
	Stray float64 // the share of requests that it refuses all the same, at random
}

func (Unlimited) PerSecond() float64 { return math.Inf(1) }

func (Unlimited) earliest(int) time.Duration { return 0 }

func (u Unlimited) judge(_ time.Time, rng *rand.Rand) func(time.Time, http.Header) int {
	return func(time.Time, http.Header) int {
		if rng.Float64() < u.Stray {
			return http.StatusTooManyRequests
		}
		return http.StatusOK
	}
}

// A Dialect is how a Window speaks of its limit.
type Dialect int

const (
	RetryAfter Dialect = iota // only in the Retry-After of a refusal
	GitHub                    // X-RateLimit headers on every answer, by a clock that is off
	IETF                      // the RateLimit field on every answer
	Silent                    // not at all
)

// skew is how far a GitHub window's clock is ahead.
const skew = 7 * time.Minute

// A Window takes Size requests in each Period.
type Window struct {
	Size    int
	Period  time.Duration
	Dialect Dialect
	Status  int // of a refusal; zero means 429

	// A client that sends on for longer than this after a refusal, and before the
	// reset, is banned for good. Zero bans nobody.
	Grace time.Duration
}

func (w Window) PerSecond() float64 { return float64(w.Size) / w.Period.Seconds() }

func (w Window) earliest(n int) time.Duration { return time.Duration((n-1)/w.Size) * w.Period }

func (w Window) judge(start time.Time, _ *rand.Rand) func(time.Time, http.Header) int {
	var (
		reset, warned time.Time
		left          int
		banned        bool
	)
	return func(now time.Time, h http.Header) int {
		if !now.Before(reset) {
			reset, left, warned = start.Add(now.Sub(start).Truncate(w.Period)+w.Period), w.Size, time.Time{}
		}
		if banned = banned || w.Grace > 0 && !warned.IsZero() && now.Sub(warned) > w.Grace; banned {
			return statusBanned
		}
		if left > 0 {
			left--
			w.report(h, left, now, reset)
			return http.StatusOK
		}
		if warned.IsZero() {
			warned = now
		}
		w.report(h, 0, now, reset)
		if w.Dialect == RetryAfter || w.Dialect == IETF {
			h.Set("Retry-After", seconds(reset.Sub(now)))
		}
		return cmp.Or(w.Status, http.StatusTooManyRequests)
	}
}

func (w Window) report(h http.Header, left int, now, reset time.Time) {
	switch w.Dialect {
	case GitHub:
		h.Set("Date", now.Add(skew).UTC().Format(http.TimeFormat))
		h.Set("X-Ratelimit-Remaining", strconv.Itoa(left))
		h.Set("X-Ratelimit-Reset", strconv.FormatInt(reset.Add(skew+time.Second-1).Unix(), 10))
	case IETF:
		h.Set("Ratelimit", fmt.Sprintf(`"default";r=%d;t=%s`, left, seconds(reset.Sub(now))))
	}
}

// A Bucket earns Rate tokens a second, and holds at most Burst. It starts full.
type Bucket struct {
	Rate, Burst float64
	RetryAfter  bool          // a refusal says when the next token is due
	RaisedAt    time.Duration // when Rate and Burst grow twentyfold; zero is never
}

const raise = 20

func (b Bucket) PerSecond() float64 { return b.Rate }

func (b Bucket) earliest(n int) time.Duration {
	due := max(float64(n)-b.Burst, 0) / b.Rate
	if at := b.RaisedAt.Seconds(); at > 0 && due > at {
		due = at + (due-at)/raise
	}
	return time.Duration(due * float64(time.Second))
}

func (b Bucket) judge(start time.Time, _ *rand.Rand) func(time.Time, http.Header) int {
	tokens, updated := b.Burst, start
	return func(now time.Time, h http.Header) int {
		rate, burst := b.Rate, b.Burst
		if b.RaisedAt > 0 && updated.Sub(start) >= b.RaisedAt {
			rate, burst = raise*rate, raise*burst
		}
		tokens, updated = min(tokens+rate*now.Sub(updated).Seconds(), burst), now
		if tokens >= 1 {
			tokens--
			return http.StatusOK
		}
		if b.RetryAfter {
			h.Set("Retry-After", strconv.Itoa(int(math.Ceil((1-tokens)/rate))))
		}
		return http.StatusTooManyRequests
	}
}

// seconds rounds up, as servers do.
func seconds(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }
