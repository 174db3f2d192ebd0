package rebound

import (
	"errors"
	"fmt"
	"time"

	"github.com/rebound/rebound/internal/fault"
)

// A Reason says why a call ended without success.
// Later releases may add more.
type Reason string

// The reasons to give up.
const (
	ReasonAttempts  Reason = "attempts"  // MaxAttempts were made
	ReasonBudget    Reason = "budget"    // the Budget ran out, or would have during the next wait
	ReasonDeadline  Reason = "deadline"  // the caller's deadline did
	ReasonUnsafe    Reason = "unsafe"    // the request may have been applied, and is not idempotent
	ReasonBody      Reason = "body"      // the request body cannot be sent again
	ReasonThrottled Reason = "throttled" // too many calls to this host are failing
	ReasonLimited   Reason = "limited"   // the Limiter could not admit it in time
	ReasonDown      Reason = "down"      // FailFast is set, and the host is down
)

// The reasons that only OnDone hears of.
const (
	ReasonPermanent Reason = "permanent" // an error, or a status from 400 up, that is not retried
	ReasonCanceled  Reason = "canceled"  // the caller cancelled
)

// The steps of the loop also return these, which no hook sees.
const (
	goOn           Reason = ""
	reasonAnswered Reason = "answered" // the call succeeded
	reasonEnded    Reason = "ended"    // its context was cancelled, or passed its deadline
)

// An Error is a retryable failure that was given up on, with no response to
// return in its place. It is a [net.Error].
type Error struct {
	Reason   Reason
	Attempts int
	Elapsed  time.Duration
	Err      error // the last failure, or why no attempt was made

	// After is the least time before a new call is worth making, if that is known.
	After time.Duration

	// MaybeApplied says that an attempt of this write failed in a way that
	// leaves open whether it ran. Reason alone cannot tell, since a Budget or a
	// deadline can cut a write short.
	MaybeApplied bool
}

// Error says what failed, how often, for how long and what would help. It
// holds no URL or header.
func (e *Error) Error() string {
	noun := "attempts"
	switch e.Attempts {
	case 0:
		return fmt.Sprintf("rebound: nothing was sent: %s (%s)", fault.Text(e.Err), e.advice())
	case 1:
		noun = "attempt"
	}
	return fmt.Sprintf("rebound: gave up after %d %s in %v: %s (%s)",
		e.Attempts, noun, e.Elapsed.Round(time.Millisecond), fault.Text(e.Err), e.advice())
}

func (e *Error) advice() string {
	switch e.Reason {
	case ReasonAttempts:
		return "raise MaxAttempts to try for longer"
	case ReasonBudget:
		return "raise Budget to try for longer"
	case ReasonDeadline:
		if e.Attempts == 1 && !e.Timeout() {
			return "the caller's deadline comes before the first retry, so allow more time"
		}
		return "the caller's deadline left no more time"
	case ReasonUnsafe:
		return "the request may have been applied; if repeating it is safe, send an Idempotency-Key or set AssumeIdempotent"
	case ReasonBody:
		return "the request body cannot be sent again; set GetBody, use a seekable body or raise MaxBufferedBody"
	case ReasonThrottled:
		return "too many calls to this host are failing; send fewer, or set DisableThrottle"
	case ReasonLimited:
		return "raise Budget or the deadline to wait for longer"
	case ReasonDown:
		return "FailFast refuses calls to this host until it answers again"
	}
	return string(e.Reason)
}

// Unwrap returns the last failure.
func (e *Error) Unwrap() error { return e.Err }

// Timeout reports whether the last failure was a timeout.
func (e *Error) Timeout() bool { return fault.TimedOut(e.Err) }

// Temporary reports false: code that retries temporary errors would multiply
// the attempts already made, or repeat an unsafe write.
func (e *Error) Temporary() bool { return false }

// Permanent marks err as not worth retrying: [Do] returns it at once, without
// the mark. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{unmarked(err)}
}

type permanentError struct{ err error }

func (e *permanentError) Error() string { return e.err.Error() }
func (e *permanentError) Unwrap() error { return e.err }

// unmarked leaves a mark deeper down in place, since taking it out would lose
// what was wrapped around it.
func unmarked(err error) error {
	if marked, ok := err.(*permanentError); ok { //nolint:errorlint // see above
		return marked.err
	}
	return err
}

func permanent(err error) bool {
	var marked *permanentError
	return errors.As(err, &marked)
}

// final reports an error that is marked permanent, or has had its retries.
func final(err error) bool {
	var retried *Error
	return permanent(err) || errors.As(err, &retried)
}

const negative = "must not be negative"

func invalid[T any](field string, value T, problem string) error {
	return fmt.Errorf("rebound: invalid Policy.%s: %v %s", field, value, problem)
}
