package rebound

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/rebound/rebound/internal/safety"
	"github.com/rebound/rebound/internal/span"
)

// NoLimit turns off a timeout, the budget or the cap on delays.
const NoLimit time.Duration = math.MaxInt64

// UnlimitedAttempts, as MaxAttempts, leaves it to the budget to end the retries.
const UnlimitedAttempts = math.MaxInt

const (
	defaultMaxAttempts     = 5
	defaultBaseDelay       = time.Second
	defaultMultiplier      = 2
	defaultMaxDelay        = 30 * time.Second
	defaultAttemptTimeout  = 30 * time.Second
	defaultStallTimeout    = time.Minute
	defaultBudget          = 2 * time.Minute
	defaultMaxBufferedBody = 10 << 20
)

// A Policy says what is retried, how often and for how long. A zero field
// takes its default, and a negative one is invalid.
//
// The zero Policy makes five attempts, with waits of 1–2s, 2–4s, 4–8s and
// 8–16s between them.
type Policy struct {
	// MaxAttempts counts the first attempt too. Zero means 5, or one more
	// than the length of a Schedule.
	MaxAttempts int

	// BaseDelay is the delay after the first attempt, before jitter.
	// Zero means 1s.
	BaseDelay time.Duration

	// Multiplier is how many times longer each delay is than the one before.
	// It is at least 1. Zero means 2.
	Multiplier float64

	// MaxDelay caps a wait, jitter included, but never shortens a wait that
	// the server asked for. Zero means 30s, or the longest first wait if that
	// is more.
	MaxDelay time.Duration

	// Schedule lists the delay after each attempt, in place of BaseDelay,
	// Multiplier and MaxDelay. Its last entry repeats.
	Schedule []time.Duration

	// Jitter spreads the waits of calls that failed together. Zero means
	// {1, 2}, or {0.8, 1.2} with a Schedule. {1, 1} turns it off.
	Jitter Jitter

	// AttemptTimeout bounds one attempt, up to its response headers. It starts
	// again whenever an upload progresses. Zero means 30s, plus a second for
	// each 16 KiB of the upload (up to 256s), which may still sit in buffers.
	// In [Do], zero means none.
	AttemptTimeout time.Duration

	// StallTimeout bounds one blocked Read of a response body; the time
	// between Reads is free. Zero means 60s.
	StallTimeout time.Duration

	// Budget bounds a call as a whole, attempts and waits, up to the headers
	// of the response that it returns. A Budget that is set is a hard bound.
	//
	// Zero means 2m or, if that is more, two AttemptTimeouts plus the policy's
	// longest waits (which are left out if attempts are unlimited). Time in
	// which an upload progresses is then free. In [Do], zero means none.
	Budget time.Duration

	// ExtraStatuses are retried beside 429, 502, 503 and 504. They cannot
	// include 400, 401, 403 or 404.
	ExtraStatuses []int

	// AssumeIdempotent resends every method as freely as GET. Set it only if
	// the server cannot apply a request twice, or if twice does no harm.
	AssumeIdempotent bool

	// MaxBufferedBody is how many bytes of a request body are copied for
	// another attempt, if it has no GetBody and cannot seek. A longer body is
	// sent once. Zero means 10 MiB.
	MaxBufferedBody int64

	// DisableResume makes a response body that breaks fail its Read, instead
	// of going on from a new request.
	DisableResume bool

	// Classify edits the built-in verdict on each finished attempt, successes
	// too. It may read the first 64 KiB of the response body, and the caller
	// still gets every byte. It is not asked about 400, 401, 403 and 404, nor
	// about an attempt that the caller's context ended.
	//
	// Classify, OnRetry and OnGiveUp may run concurrently, for different
	// calls, and after RoundTrip has returned, when a download is resumed.
	Classify func(Event, *Verdict)

	// OnRetry is called before each wait.
	OnRetry func(Event)

	// OnGiveUp is called once, when a retryable failure goes to the caller.
	OnGiveUp func(Event)

	// Logger gets each retry at info level and each give-up at warn level,
	// with the fields of [Event.LogValue]. Nil means silence.
	Logger *zap.Logger
}

// Jitter turns a delay d into a uniform draw from [Low*d, High*d].
type Jitter struct{ Low, High float64 }

// WebhookPolicy returns a policy for delivering webhooks: nine attempts over
// about 41 hours, to a receiver that drops duplicates.
//
// Waits that long belong in a durable queue, not in a sleeping goroutine: let
// the queue ask [Policy.Delay] when to try next.
func WebhookPolicy() Policy {
	return Policy{
		Schedule: []time.Duration{
			30 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute,
			time.Hour, 4 * time.Hour, 12 * time.Hour, 24 * time.Hour,
		},
		Jitter:           Jitter{0.8, 1.2},
		ExtraStatuses:    []int{http.StatusRequestTimeout, http.StatusInternalServerError},
		AssumeIdempotent: true,
	}
}

// Validate returns an error that names the first invalid field, if there is
// one. [Transport] and [Do] call it before they send or run anything.
func (p Policy) Validate() error { return p.validate() }

// validate spares every request the copy that Validate's receiver costs.
func (p *Policy) validate() error {
	const negative = "must not be negative"
	switch {
	case p.MaxAttempts < 0:
		return invalid("MaxAttempts", p.MaxAttempts, negative)
	case p.BaseDelay < 0:
		return invalid("BaseDelay", p.BaseDelay, negative)
	case p.Multiplier != 0 && !validMultiplier(p.Multiplier):
		return invalid("Multiplier", p.Multiplier, "must be finite and at least 1")
	case p.MaxDelay < 0:
		return invalid("MaxDelay", p.MaxDelay, negative)
	case len(p.Schedule) > 0 && !validSchedule(p.Schedule):
		return invalid("Schedule", p.Schedule, "must hold no negative delay")
	case p.Jitter != Jitter{} && !p.Jitter.valid():
		return invalid("Jitter", p.Jitter, "must be finite, with 0 <= Low <= High")
	case !validLimit(p.AttemptTimeout):
		return invalidLimit("AttemptTimeout", p.AttemptTimeout)
	case !validLimit(p.StallTimeout):
		return invalidLimit("StallTimeout", p.StallTimeout)
	case !validLimit(p.Budget):
		return invalidLimit("Budget", p.Budget)
	case p.MaxBufferedBody < 0:
		return invalid("MaxBufferedBody", p.MaxBufferedBody, negative)
	}
	for _, status := range p.ExtraStatuses {
		if status < 100 || status > 599 {
			return invalid("ExtraStatuses", status, "is not an HTTP status")
		}
		if safety.NeverRetried(status) {
			return invalid("ExtraStatuses", status, "is never retried")
		}
	}
	return nil
}

func invalid[T any](field string, value T, problem string) error {
	return fmt.Errorf("rebound: invalid Policy.%s: %v %s", field, value, problem)
}

func invalidLimit(field string, d time.Duration) error {
	if d < 0 {
		return invalid(field, d, "must not be negative; NoLimit turns it off")
	}
	return invalid(field, d, "must be at least 1ms; is a unit such as time.Second missing?")
}

func validLimit(d time.Duration) bool      { return d == 0 || d >= time.Millisecond }
func validMultiplier(m float64) bool       { return m >= 1 && m <= math.MaxFloat64 }
func validSchedule(s []time.Duration) bool { return len(s) > 0 && slices.Min(s) >= 0 }

func (j Jitter) valid() bool {
	return j.Low >= 0 && j.Low <= j.High && j.High > 0 && j.High <= math.MaxFloat64
}

func (p *Policy) attemptTimeout() time.Duration {
	return cmp.Or(p.AttemptTimeout, defaultAttemptTimeout)
}

func (p *Policy) stallTimeout() time.Duration {
	return cmp.Or(p.StallTimeout, defaultStallTimeout)
}

// budget returns the Budget of a request. The default grows so as never to
// undercut the timeout and the waits that the user did set.
func (p *Policy) budget() time.Duration {
	if p.Budget != 0 {
		return p.Budget
	}
	need := span.Scale(p.attemptTimeout(), 2)
	if b := p.backoff(); b.attempts != UnlimitedAttempts {
		need = span.Add(need, b.longest())
	}
	return max(defaultBudget, need)
}

// bufferLimit returns how much of a request body is worth copying.
func (p *Policy) bufferLimit() int64 {
	if p.MaxAttempts == 1 {
		return 0
	}
	return cmp.Or(p.MaxBufferedBody, defaultMaxBufferedBody)
}

// WithPolicy returns a context whose requests run under an edited copy of
// their Transport's Policy. The edit sees the fields as they were set, before
// defaults, and may change the slices. Edits nest, the outermost first.
//
// They reach the first Transport that a request meets: not [Do], and not a
// request that the Transport's Base makes, such as one for a token.
func WithPolicy(ctx context.Context, edit func(*Policy)) context.Context {
	if edit == nil {
		return ctx
	}
	return context.WithValue(ctx, editsKey{}, append(slices.Clip(editsIn(ctx)), edit))
}

type editsKey struct{}

func editsIn(ctx context.Context) []func(*Policy) {
	edits, _ := ctx.Value(editsKey{}).([]func(*Policy))
	return edits
}

// editedBy returns p with the edits in ctx, and p itself if there are none.
func (p *Policy) editedBy(ctx context.Context) *Policy {
	for _, edit := range editsIn(ctx) {
		// Each edit gets its own slices: the one before may have put in shared ones.
		own := *p
		own.Schedule = slices.Clone(p.Schedule)
		own.ExtraStatuses = slices.Clone(p.ExtraStatuses)
		edit(&own)
		p = &own
	}
	return p
}
