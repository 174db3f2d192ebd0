package exit

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rebound/rebound/cmd/rebound/internal/proctree"
)

// maxShutdown bounds the time from a signal to the exit, should even standard
// error be blocked. Ending a process tree takes three graces at most.
const maxShutdown = 4 * proctree.Grace

// An interruption is the cause of a context that a signal ended.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return "stopped by signal: " + i.signal.String() }

// Signals is a context that the first signal ends.
type Signals struct {
	context.Context
	second  context.Context
	lingers atomic.Bool
}

// Second returns a context that the second signal ends, and lets the process go
// on until then.
func (s *Signals) Second() context.Context {
	s.lingers.Store(true)
	return s.second
}

// WatchSignals takes over the signals that would end the process.
func WatchSignals() *Signals {
	first, endFirst := context.WithCancelCause(context.Background())
	second, endSecond := context.WithCancelCause(context.Background())
	s := &Signals{Context: first, second: second}
	caught := make(chan os.Signal, 2)
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(caught, sig)
		}
	}
	// A closed pipe must not kill us before we have cleaned up. The signal is
	// caught and not ignored, which a command would inherit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		sig := (<-caught).(syscall.Signal)
		if endFirst(interruption{sig}); s.lingers.Load() {
			<-caught
		}
		endSecond(interruption{sig})
		time.Sleep(maxShutdown)
		By(sig)
	}()
	return s
}

// InterruptedBy returns the signal that ended ctx, if one did.
func InterruptedBy(ctx context.Context) (syscall.Signal, bool) {
	var i interruption
	ok := errors.As(context.Cause(ctx), &i)
	return i.signal, ok
}

// By ends the process as sig would have.
func By(sig syscall.Signal) {
	// After Ctrl-C, a shell goes on with its script unless we die of the signal.
	if self, err := os.FindProcess(os.Getpid()); err == nil && sig == syscall.SIGINT && proctree.InForeground() {
		signal.Reset(sig)
		_ = self.Signal(sig)
		time.Sleep(time.Second)
	}
	os.Exit(Signal + int(sig))
}

// UnlessEnded runs work that may block on a pipe or a terminal. If ctx ends
// first, the work is left behind for the exit to end.
func UnlessEnded(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
