package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/proctree"
	"github.com/rebound/rebound/cmd/rebound/internal/stdio"
	"github.com/rebound/rebound/internal/values"
)

const (
	// maxShown bounds how much of a replaced attempt's output goes to stderr.
	maxShown = 64 << 10

	// keyLag is how long our copy of a Ctrl-C may trail the exit that it caused.
	keyLag = 20 * time.Millisecond
)

// A job is a command across its attempts.
type job struct {
	argv   []string
	stopOn []int

	out    *console
	tree   *proctree.Tree
	stdin  *stdio.Input
	stdout stdio.Output
	last   error // how the latest attempt ended, with the code to exit with
}

func runExec(ctx context.Context, out *console, args []string) error {
	j := &job{out: out, stopOn: []int{exitCannotRun, exitNotFound}}
	f := newFlags(execHelp)
	f.SetInterspersed(false) // what follows the command's name is the command's
	f.Func("stop-on", "", onto(&j.stopOn, parseExitCodes))
	if err := f.parse(args); err != nil {
		return err
	}
	if j.argv = f.Args(); len(j.argv) == 0 {
		return usagef("no command given")
	}
	j.tree, j.stdin = proctree.New(), stdio.NewInput()
	defer j.stdin.Close()
	defer j.stdout.Drop()
	return j.retry(ctx, f.policy)
}

func (j *job) retry(ctx context.Context, policy rebound.Policy) error {
	policy.OnRetry = func(e rebound.Event) {
		j.setOutputAside()
		j.out.retrying(e, j.last.Error())
	}
	policy.OnGiveUp = func(e rebound.Event) {
		j.last = failf(exitCode(j.last), "%v; %s", j.last, gaveUp(e))
	}
	// The error that counts is j.last, which has the exit code.
	_, _ = rebound.Do(ctx, policy, func(ctx context.Context) (struct{}, error) {
		j.last = j.attempt(ctx)
		var ended *failure
		if j.last != nil && (!errors.As(j.last, &ended) || slices.Contains(j.stopOn, ended.code)) {
			return struct{}{}, rebound.Permanent(j.last)
		}
		return struct{}{}, j.last
	})
	if sig, ok := interruptedBy(ctx); ok {
		j.tree.End(sig) // between attempts, earlier ones may have left processes
		j.setOutputAside()
		return context.Cause(ctx)
	}
	if err := j.releaseOutput(ctx); err != nil {
		return err
	}
	return j.last
}

// attempt returns a *failure if the command failed, and any other error if we did.
func (j *job) attempt(ctx context.Context) error {
	streams, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	stdin, finishInput, err := j.stdin.Open(fail)
	if err != nil {
		return fmt.Errorf("standard input: %w", err)
	}
	stdout, finishOutput, err := j.stdout.Open(fail)
	if err != nil {
		finishInput()
		return fmt.Errorf("standard output: %w", err)
	}

	cmd := exec.Command(j.argv[0], j.argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // the user's PATH says so, and a shell would obey
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, os.Stderr
	err = j.supervise(ctx, streams, cmd)
	finishInput()
	finishOutput()
	if broken := context.Cause(streams); broken != nil {
		j.stdout.Drop()
		return broken
	}
	return err
}

// supervise runs cmd until it exits, ctx ends or one of its streams breaks.
func (j *job) supervise(ctx, streams context.Context, cmd *exec.Cmd) error {
	restoreTerminal := saveTerminal()
	exited, err := j.tree.Start(cmd)
	if err != nil {
		return startFailure(j.argv[0], err)
	}
	select {
	case code := <-exited:
		if code == 0 {
			return nil
		}
		if proctree.InForeground() {
			time.Sleep(keyLag)
		}
		return failf(code, "exit code %d", code)
	case <-ctx.Done():
	case <-streams.Done():
	}
	sig, ok := interruptedBy(ctx)
	if !ok {
		sig = syscall.SIGTERM
	}
	j.tree.End(sig)
	restoreTerminal()
	select {
	case <-exited:
		return failf(exitTimedOut, "%s", errorText(context.Cause(ctx)))
	case <-time.After(time.Second):
		// It may be another user's by now. A retry would run beside it.
		return fmt.Errorf("%s is still running, and cannot be ended", j.argv[0])
	}
}

// saveTerminal is for a command that is ended at a password prompt, with echo off.
func saveTerminal() (restore func()) {
	fd := int(os.Stdin.Fd())
	state, err := term.GetState(fd)
	return func() {
		if err == nil && proctree.InForeground() {
			_ = term.Restore(fd, state)
		}
	}
}

func startFailure(name string, err error) error {
	if !errors.Is(err, exec.ErrNotFound) && !errors.Is(err, fs.ErrNotExist) {
		return failf(exitCannotRun, "%s: cannot be run: %v", name, withoutPath(err))
	}
	if first, _, spaced := strings.Cut(name, " "); spaced {
		// The rest is probably arguments, which may be secrets.
		return failf(exitNotFound, "%s ...: command not found; for a shell command line, use sh -c", first)
	}
	return failf(exitNotFound, "%s: command not found", name)
}

// releaseOutput passes on the output of the attempt whose code we exit with.
func (j *job) releaseOutput(ctx context.Context) error {
	if j.stdout.Orphaned {
		j.out.note("the command left a process with its standard output open; what that writes from now on is lost")
	}
	held := j.stdout.Held()
	return unlessEnded(ctx, func() error {
		_, err := io.Copy(os.Stdout, held)
		return writeFailure(err)
	})
}

// setOutputAside keeps an attempt's output out of the result, and shows the end
// of it, where a command says why it failed.
func (j *job) setOutputAside() {
	defer j.stdout.Drop()
	held := j.stdout.Held()
	tail, err := io.ReadAll(io.NewSectionReader(held, max(held.Size()-maxShown, 0), maxShown))
	if err != nil || bytes.IndexByte(tail, 0) >= 0 {
		tail = nil // not text
	}
	if dropped := held.Size() - int64(len(tail)); dropped > 0 {
		j.out.note(fmt.Sprintf("dropped %d bytes of the failed attempt's output", dropped))
	}
	if len(tail) > 0 {
		fmt.Fprintf(os.Stderr, "%s\n", bytes.TrimSuffix(tail, []byte("\n")))
	}
}

func parseExitCodes(text string) ([]int, error) { return values.Codes(text, 1, 255) }
