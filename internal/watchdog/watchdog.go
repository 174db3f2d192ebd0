// Package watchdog keeps all the deadlines of one attempt with a single timer.
package watchdog

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/rebound/rebound/internal/span"
)

// A Deadline is a time from a Watchdog's origin, and the error for missing it.
type Deadline struct {
	At  time.Duration
	Err error
}

// An Alarm is told, on the timer's goroutine, that the headers are late.
type Alarm interface{ Late() }

// A Watchdog cancels a context that misses a Deadline. The deadline moves with
// every chunk sent or read, but the timer is moved only to fire sooner: when it
// fires early, it sets itself again.
type Watchdog struct {
	origin time.Time
	cancel context.CancelCauseFunc
	late   Alarm

	mu       sync.Mutex
	timer    *time.Timer
	due      Deadline
	alarm    time.Duration // zero: none, or it has rung
	fires    time.Duration // when the timer does, if it is running
	uploaded time.Duration // when the upload last progressed
	body     io.Closer     // nil until GuardBody
	armed    bool
	running  bool
	answered bool // the headers have come, so the upload no longer counts
	expired  bool
	stopped  bool
}

// Watch returns the context that w cancels. It is called first, and once.
func (w *Watchdog) Watch(parent context.Context) (ctx context.Context) {
	ctx, w.cancel = context.WithCancelCause(parent)
	return ctx
}

// SetAlarm sets the time from which the headers are late. It is called before Start.
func (w *Watchdog) SetAlarm(at time.Duration, a Alarm) { w.alarm, w.late = at, a }

// Start counts time from origin, with a deadline for the headers.
func (w *Watchdog) Start(origin time.Time, due Deadline) {
	w.origin = origin
	w.Arm(0, due)
}

// Origin returns the time that was given to Start.
func (w *Watchdog) Origin() time.Time { return w.origin }

// Now returns the time since the origin.
func (w *Watchdog) Now() time.Duration { return time.Since(w.origin) }

// Progress puts off the deadline for the headers, since an upload has moved.
func (w *Watchdog) Progress(now time.Duration, due Deadline) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.answered && !w.expired {
		w.uploaded, w.due = now, due
	}
}

// Move sets another deadline for the headers, unless they have come.
func (w *Watchdog) Move(now time.Duration, due Deadline) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.armed && !w.answered {
		w.due = due
		w.schedule(now)
	}
}

// Answered is Disarm for the headers. It also returns the last time of Progress.
func (w *Watchdog) Answered() (uploaded time.Duration, timeout error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed, w.answered, w.alarm = false, true, 0
	return w.uploaded, w.timeout()
}

// GuardBody makes a later timeout close a body too, since that may ignore its
// context. No deadline may be armed.
func (w *Watchdog) GuardBody(body io.Closer) { w.body = body }

// Arm sets a deadline.
func (w *Watchdog) Arm(now time.Duration, due Deadline) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.expired && !w.stopped {
		w.due, w.armed = due, true
		w.schedule(now)
	}
}

// Disarm lifts the deadline, and returns its error if that came too late.
func (w *Watchdog) Disarm() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = false
	return w.timeout()
}

// Cancel ends the context with a cause.
func (w *Watchdog) Cancel(cause error) { w.cancel(cause) }

// Stop frees the timer and the context for good.
func (w *Watchdog) Stop() {
	w.mu.Lock()
	again := w.stopped
	if w.running {
		w.timer.Stop()
	}
	w.stopped, w.armed, w.running = true, false, false
	w.mu.Unlock()
	if !again {
		w.cancel(nil)
	}
}

func (w *Watchdog) timeout() error {
	if w.expired {
		return w.due.Err
	}
	return nil
}

// schedule makes the timer fire no later than it is needed.
func (w *Watchdog) schedule(now time.Duration) {
	at := w.due.At
	if w.alarm > 0 {
		at = min(at, w.alarm)
	}
	switch {
	case at == span.Forever || w.running && w.fires <= at:
		return
	case w.timer == nil:
		w.timer = time.AfterFunc(at-now, w.fire)
	default:
		w.timer.Reset(at - now)
	}
	w.fires, w.running = at, true
}

func (w *Watchdog) fire() {
	w.mu.Lock()
	w.running = false
	switch now := w.Now(); {
	case !w.armed:
		w.mu.Unlock()
	case now < w.due.At:
		ring := 0 < w.alarm && w.alarm <= now
		if ring {
			w.alarm = 0
		}
		w.schedule(now)
		w.mu.Unlock()
		if ring {
			w.late.Late()
		}
	default:
		w.expired, w.armed = true, false
		timeout, body := w.due.Err, w.body
		w.mu.Unlock()
		w.cancel(timeout)
		if body != nil {
			_ = body.Close()
		}
	}
}
