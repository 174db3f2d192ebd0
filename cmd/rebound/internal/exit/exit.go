// Package exit has the ways in which the command ends: its exit codes, the
// errors that carry them, and signals.
package exit

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// The exit codes are released, like any API.
const (
	Permanent    = 1
	Usage        = 2
	MaybeApplied = 3
	Temporary    = 75  // EX_TEMPFAIL
	TimedOut     = 124 // as timeout(1) has it
	CannotRun    = 126
	NotFound     = 127
	Signal       = 128 // plus the signal's number
)

// A Failure is an error with its exit code. Any other error is permanent.
type Failure struct {
	Code int
	Text string // empty if there is nothing to say

	Usage bool // shown even under -s
	cause error
}

func (f *Failure) Error() string { return f.Text }

func (f *Failure) Unwrap() error { return f.cause }

// Failf returns a Failure with the given code. It wraps the operand of a %w.
func Failf(code int, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Failure{Code: code, Text: err.Error(), cause: errors.Unwrap(err)}
}

// Usagef returns the Failure for a command line that cannot be run.
func Usagef(format string, args ...any) error {
	return &Failure{Code: Usage, Text: fmt.Sprintf(format, args...), Usage: true}
}

// BrokenPipe ends the run as SIGPIPE would: a reader such as head has had enough.
func BrokenPipe() error { return CurlWrite.Mark(&Failure{Code: Signal + int(syscall.SIGPIPE)}) }

// Code returns the exit code for err, which is not nil.
func Code(err error) int {
	var f *Failure
	if errors.As(err, &f) {
		return f.Code
	}
	return Permanent
}

// WithoutPath is for a message that names the file in its own way.
func WithoutPath(err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return pathErr.Err
	}
	return err
}
