package fault

import (
	"context"
	"errors"
	"io"
)

// After returns err together with the failure that came before it, if any did.
func After(err, before error) error {
	if before == nil {
		return err
	}
	return &sequence{err, before}
}

type sequence struct{ err, before error }

func (s *sequence) Error() string { return Text(s.err) + ", after: " + Text(s.before) }

func (s *sequence) Timeout() bool { return TimedOut(s.err) }

// Unwrap leaves out a failure that would make a timeout look like a
// cancellation, or a cancellation like a timeout.
func (s *sequence) Unwrap() []error {
	if errors.Is(s.before, context.Canceled) || errors.Is(s.err, context.Canceled) && TimedOut(s.before) {
		return []error{s.err}
	}
	return []error{s.err, s.before}
}

// WithCause returns a context's error with its cause. It has a Timeout method,
// which fmt.Errorf's result would lack and url.Error does not unwrap to find.
func WithCause(err, cause error) error { return caused{err, cause} }

type caused struct{ err, cause error }

func (e caused) Error() string   { return e.err.Error() + ": " + e.cause.Error() }
func (e caused) Timeout() bool   { return TimedOut(e.err) }
func (e caused) Unwrap() []error { return []error{e.err, e.cause} }

// NotEOF keeps a failure from passing for the end of a body, as it would if an
// attempt's connection was closed on it. The result matches all that err does,
// with io.ErrUnexpectedEOF in the place of io.EOF.
func NotEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return truncated{err}
	}
	return err
}

type truncated struct{ err error }

func (e truncated) Error() string      { return e.err.Error() }
func (e truncated) Timeout() bool      { return TimedOut(e.err) }
func (e truncated) As(target any) bool { return errors.As(e.err, target) }

func (e truncated) Is(target error) bool {
	return target == io.ErrUnexpectedEOF || target != io.EOF && errors.Is(e.err, target)
}
