package rebound

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/rebound/rebound/internal/backoff"
	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/exchange"
	"github.com/rebound/rebound/internal/safety"
	"github.com/rebound/rebound/internal/span"
)

// NoLimit turns off a timeout, the budget or the cap on delays.
const NoLimit time.Duration = math.MaxInt64

// UnlimitedAttempts, as MaxAttempts, leaves it to the budget to end the retries.
const UnlimitedAttempts = math.MaxInt

const (
	defaultMaxAttempts = 5
	defaultBaseDelay   = time.Second
	defaultMultiplier  = 2
	defaultMaxDelay    = 30 * time.Second
)

// A Policy says what is retried, how often and for how long. A zero field
// takes its default, and a negative one is invalid.
//
// The zero Policy makes five attempts, with waits of 1–2s, 2–4s, 4–8s and
// 8–16s between them. A call that has less than 22s, by its Budget or its
// caller's deadline, shrinks those waits to fit.
type Policy struct {
	// MaxAttempts counts the first attempt too. Zero means 5, or one more
	// than the length of a Schedule. If both are unset, a [Limiter] may add five.
	MaxAttempts int

	// BaseDelay is the delay after the first attempt, before jitter.
	// Zero means 1s, or a 22nd of the call's time if that is less.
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
	//
	// While it is zero, a read that has at most 30s left is raced with a second
	// one once it has used half of that, and a second at least. Long polls are
	// spared, and these twins add at most a tenth to a host's requests.
	AttemptTimeout time.Duration

	// StallTimeout bounds one blocked Read of a response body; the time
	// between Reads is free. Zero means 60s.
	StallTimeout time.Duration

	// Budget bounds a call as a whole, attempts and waits, up to the headers
	// of the response that it returns. A Budget that is set is a hard bound.
	//
	// Zero means 2m or, if that is more, two AttemptTimeouts plus the policy's
	// longest waits (which are left out if attempts are unlimited). Time in
	// which an upload progresses, or a Limiter holds the call, is then free.
	// In [Do], zero means none.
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

	// MaxBufferedResponse is how many bytes of a 2xx response body are read
	// within the attempt, under AttemptTimeout and Budget. A body of that size
	// that is cut or stalls is then a failed attempt. Zero means none.
	MaxBufferedResponse int64

	// DisableResume makes a response body that breaks fail its Read, instead
	// of going on from a new request.
	DisableResume bool

	// Classify edits the built-in verdict on each finished attempt, successes
	// too. It may read the first 64 KiB of the response body, and the caller
	// still gets every byte. It is not asked about 400, 401, 403 and 404, nor
	// about an attempt that the caller's context ended.
	//
	// The hooks of one call never run at the same time, but those of different
	// calls do. They run after RoundTrip has returned when a download is resumed.
	Classify func(Event, *Verdict)

	// OnRetry is called before each wait.
	OnRetry func(Event)

	// OnGiveUp is called once, when a retryable failure goes to the caller.
	OnGiveUp func(Event)

	// Logger gets each retry at info level and each give-up at warn level,
	// with the fields of [Event.LogValue], and each [Change]. A call that FailFast
	// refuses unsent is logged at debug level. Nil means silence.
	Logger *zap.Logger

	// Slog gets what Logger gets, with the call's context.
	Slog *slog.Logger

	// OnAttempt is called once after every attempt, whatever came of it.
	OnAttempt func(Event)

	// OnDone is called once as RoundTrip or [Do] returns, whatever came of it.
	// The Event's Reason is empty only for a success.
	OnDone func(Event)

	// OnChange is called once for each [Change], by the call that saw it. No lock
	// is held, so it may use the client. [Do] ignores it.
	OnChange func(Change)

	// Limiter holds requests to the pace that their server allows. Nil means
	// that first attempts are never held. [Do] ignores it.
	Limiter *Limiter `ignored:"true"` // or envconfig would fill it, and a zero Limiter is active

	// Endpoints are base URLs that serve the same thing, best first. A request
	// whose URL begins with one of them goes to the first that is healthy, starting
	// with its own, and a retry goes at once to the next. Each of them gets the
	// request's headers, credentials included. There may be at most 100. [Do]
	// ignores it.
	Endpoints []string

	// FailFast ends a call at once, with [ReasonDown], while its host or all its
	// Endpoints are down. One call at a time is let through, and an answer
	// brings the host back. [Do] ignores it.
	FailFast bool

	// Hedge races a slow read with a second one, at another endpoint if there
	// is one, for at most a tenth more requests. It applies to GET, HEAD,
	// OPTIONS and QUERY, and under AssumeIdempotent to every method. It needs a
	// Base that honours its context. [Do] ignores it.
	Hedge bool

	// HedgeAfter is how long an attempt may take before it is raced. Setting it
	// turns Hedge on. Zero means a little more than the 95th percentile of the
	// host's recent answers. NoLimit turns off Hedge, and the race for a read
	// that hangs.
	HedgeAfter time.Duration

	// Balance spreads calls over a host's addresses, and over Endpoints, by their
	// load and speed. The addresses need [NewClient] or a [Pool]. [Do] ignores it.
	Balance bool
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

// InteractivePolicy returns a policy for a call that a person is waiting for.
// The response headers come within limit, or the call fails. Its waits are
// short enough for all five attempts to fit, it hedges, and it fails fast.
//
// A limit of zero or less makes the policy invalid.
func InteractivePolicy(limit time.Duration) Policy {
	limit = cmp.Or(limit, -1) // zero would mean the defaults, which are minutes
	// The four waits take 30 first delays at most, which leaves half for the attempts.
	return Policy{Budget: limit, AttemptTimeout: limit, BaseDelay: max(limit/60, 0), FailFast: true, Hedge: true}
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

// editsKey hides the edits from the requests that Base makes.
type editsKey = exchange.HiddenKey

func editsIn(ctx context.Context) []func(*Policy) {
	edits, _ := ctx.Value(editsKey{}).([]func(*Policy))
	return edits
}

// edited returns a copy of p with an edit made. The copy has its own slices,
// since the edit before may have put in shared ones.
func (p Policy) edited(edit func(*Policy)) *Policy {
	p.Schedule, p.ExtraStatuses, p.Endpoints = slices.Clone(p.Schedule), slices.Clone(p.ExtraStatuses), slices.Clone(p.Endpoints)
	edit(&p)
	return &p
}

// Delay returns a jittered wait to follow the given attempt, counted from 1.
// After the last attempt, ok is false. It is for callers that do the waiting
// themselves, such as a job queue. It knows of no call, so it fits no deadline.
//
// An invalid field is treated as unset, so that a typo never empties a queue.
func (p Policy) Delay(attempt int) (d time.Duration, ok bool) {
	lo, hi, ok := p.DelayRange(attempt)
	return span.Draw(lo, hi), ok
}

// DelayRange returns the least and the most that [Policy.Delay] can return.
func (p Policy) DelayRange(attempt int) (lo, hi time.Duration, ok bool) {
	b, attempt := p.backoff(), max(attempt, 1)
	if b.Exhausted(attempt) {
		return 0, 0, false
	}
	lo, hi = b.Window(attempt)
	return lo, hi, true
}

// backoff treats an invalid field as unset, for [Policy.Delay].
func (p *Policy) backoff() backoff.Backoff {
	b := backoff.Backoff{
		Attempts:   defaultMaxAttempts,
		Base:       defaultBaseDelay,
		Multiplier: defaultMultiplier,
		Low:        1, High: 2,
	}
	if validSchedule(p.Schedule) {
		b.Schedule, b.Attempts, b.Low, b.High = p.Schedule, len(p.Schedule)+1, 0.8, 1.2
	}
	if p.MaxAttempts > 0 {
		b.Attempts = p.MaxAttempts
	}
	if p.BaseDelay > 0 {
		b.Base = p.BaseDelay
	}
	if validMultiplier(p.Multiplier) {
		b.Multiplier = p.Multiplier
	}
	if p.Jitter.valid() {
		b.Low, b.High = p.Jitter.Low, p.Jitter.High
	}
	b.Cap = max(defaultMaxDelay, span.Scale(b.Base, b.High))
	if p.MaxDelay > 0 {
		b.Cap = p.MaxDelay
	}
	return b
}

// Validate returns an error that names the first invalid field, if there is
// one. [Transport] and [Do] call it before they send or run anything.
func (p Policy) Validate() error {
	_, err := p.validate()
	return err
}

// validate also returns the Endpoints, which it had to parse.
func (p *Policy) validate() (endpoint.List, error) {
	endpoints, err := endpoint.Parse(p.Endpoints)
	if err != nil {
		err = fmt.Errorf("rebound: invalid Policy.Endpoints: %w", err)
	}
	return endpoints, cmp.Or(p.validateValues(), p.Limiter.validate(), err)
}

func (p *Policy) validateValues() error {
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
	case !validLimit(p.HedgeAfter):
		return invalidLimit("HedgeAfter", p.HedgeAfter)
	case p.MaxBufferedBody < 0:
		return invalid("MaxBufferedBody", p.MaxBufferedBody, negative)
	case p.MaxBufferedResponse < 0:
		return invalid("MaxBufferedResponse", p.MaxBufferedResponse, negative)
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
