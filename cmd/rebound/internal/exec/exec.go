// Package exec is `rebound exec`.
package exec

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
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
	"github.com/rebound/rebound/cmd/rebound/internal/output"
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

	signals context.Context // ended by a signal, and by no timeout
	out     *console.Console
	tree    *proctree.Tree
	stdin   *stdio.Input
	stdout  stdio.Output
	last    error // how the latest attempt ended, with the code to exit with
}

// Run runs the command in args until it succeeds.
func Run(ctx context.Context, out *console.Console, args []string) error {
	j := &job{signals: ctx, out: out, stopOn: []int{exit.CannotRun, exit.NotFound}}
	f := flags.New(help)
	f.SetInterspersed(false) // what follows the command's name is the command's
	f.Func("stop-on", "", flags.Onto(&j.stopOn, parseExitCodes))
	if err := f.Read(args); err != nil {
		return err
	}
	if j.argv = f.Args(); len(j.argv) == 0 {
		return exit.Usagef("no command given")
	}
	j.tree, j.stdin = proctree.New(), stdio.NewInput()
	defer j.stdin.Close()
	defer j.stdout.Drop()
	return j.retry(ctx, f.Policy)
}

func (j *job) retry(ctx context.Context, policy rebound.Policy) error {
	policy.OnRetry = func(e rebound.Event) {
		j.setOutputAside()
		j.out.Retrying(e, j.last.Error())
	}
	policy.OnGiveUp = func(e rebound.Event) {
		j.last = exit.Failf(exit.Code(j.last), "%v; %s", j.last, console.GaveUp(e))
	}
	// The error that counts is j.last, which has the exit code.
	_, _ = rebound.Do(ctx, policy, func(ctx context.Context) (struct{}, error) {
		_, _, more := policy.DelayRange(rebound.Attempt(ctx))
		j.last = j.attempt(ctx, !more)
		var ended *exit.Failure
		if j.last != nil && (!errors.As(j.last, &ended) || ended.Text == "" || slices.Contains(j.stopOn, ended.Code)) {
			return struct{}{}, rebound.Permanent(j.last)
		}
		return struct{}{}, j.last
	})
	if sig, ok := exit.InterruptedBy(ctx); ok {
		j.tree.End(sig) // between attempts, earlier ones may have left processes
		j.setOutputAside()
		return context.Cause(ctx)
	}
	if err := j.releaseOutput(ctx); err != nil {
		return err
	}
	return j.last
}

// attempt returns a *exit.Failure if the command failed, and any other error if we did.
func (j *job) attempt(ctx context.Context, last bool) error {
	streams, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	stdin, finishInput, err := j.stdin.Open(last, fail)
	if err != nil {
		return fmt.Errorf("standard input: %w", err)
	}
	stdout, finishOutput, err := j.stdout.Open(last, fail)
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
	if last { // its output may be stuck at a reader, such as a pager
		_ = exit.UnlessEnded(j.signals, func() error { finishOutput(); return nil })
	} else {
		finishOutput()
	}
	if broken := context.Cause(streams); broken != nil {
		j.stdout.Drop()
		if errors.Is(broken, syscall.EPIPE) {
			return exit.BrokenPipe()
		}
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
		return exit.Failf(code, "exit code %d", code)
	case <-ctx.Done():
	case <-streams.Done():
	}
	sig, ok := exit.InterruptedBy(ctx)
	if !ok {
		sig = syscall.SIGTERM
	}
	j.tree.End(sig)
	restoreTerminal()
	select {
	case <-exited:
		return exit.Failf(exit.TimedOut, "%s", console.ErrorText(context.Cause(ctx)))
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
		return exit.Failf(exit.CannotRun, "%s: cannot be run: %v", name, exit.WithoutPath(err))
	}
	if first, _, spaced := strings.Cut(name, " "); spaced {
		// The rest is probably arguments, which may be secrets.
		return exit.Failf(exit.NotFound, "%s ...: command not found; for a shell command line, use sh -c", first)
	}
	return exit.Failf(exit.NotFound, "%s: command not found", name)
}

// releaseOutput passes on the output of the attempt whose code we exit with.
func (j *job) releaseOutput(ctx context.Context) error {
	if j.stdout.Orphaned {
		j.out.Note("the command left a process with its standard output open; what that writes from now on is lost")
	}
	held := j.stdout.Held()
	return exit.UnlessEnded(ctx, func() error {
		_, err := io.Copy(os.Stdout, held)
		return output.WriteFailure(err)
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
		j.out.Note(fmt.Sprintf("dropped %d bytes of the failed attempt's output", dropped))
	}
	if len(tail) > 0 {
		fmt.Fprintf(os.Stderr, "%s\n", bytes.TrimSuffix(tail, []byte("\n")))
	}
}

func parseExitCodes(text string) ([]int, error) { return values.Codes(text, 1, 255) }
