package budget

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound/internal/span"
)

const sec = time.Second

func TestTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 12*sec)
		defer cancel()
		b := New(ctx, nil, &Limit{Duration: 10 * sec})
		want := func(left, timeLeft time.Duration) {
			t.Helper()
			if now := b.Now(); b.Left(now) != left || b.TimeLeft(now) != timeLeft {
				t.Errorf("got %v and %v, want %v and %v", b.Left(now), b.TimeLeft(now), left, timeLeft)
			}
		}
		b.Sleep(3 * sec)
		want(7*sec, 7*sec)
		b.Excuse(5 * sec)
		want(12*sec, 9*sec) // the caller's deadline excuses nothing

		b = New(t.Context(), nil, &Limit{Duration: span.Forever})
		b.Sleep(time.Hour)
		want(span.Forever, span.Forever)
	})
}

func TestEitherWayToCancelEndsASleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		legacy := make(chan struct{})
		for b, stop := range map[Budget]func(){New(ctx, nil, nil): cancel, New(t.Context(), legacy, nil): func() { close(legacy) }} {
			began := time.Now()
			if err := b.Ended(); err != nil {
				t.Errorf("ended with %v at the start", err)
			}
			time.AfterFunc(sec, stop)
			if b.Sleep(time.Hour); time.Since(began) != sec || !errors.Is(b.Ended(), context.Canceled) {
				t.Errorf("slept %v, and ended with %v", time.Since(began), b.Ended())
			}
		}
	})
}

// lagging has passed its deadline, and does not know it yet.
type lagging struct{ context.Context }

func (lagging) Deadline() (time.Time, bool) { return time.Now(), true }

func TestDeadlineEndsACallBeforeItsContextDoes(t *testing.T) {
	if b := New(lagging{t.Context()}, nil, nil); !errors.Is(b.Ended(), context.DeadlineExceeded) {
		t.Errorf("got %v", b.Ended())
	}
}

func TestErrorsAreTimeouts(t *testing.T) {
	cause := errors.New("the page is due")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 0, cause)
	defer cancel()
	b := New(ctx, nil, nil)
	ended := b.WithCause(b.Ended())
	if !errors.Is(ended, cause) {
		t.Errorf("%v does not match its cause", ended)
	}
	for _, err := range []error{ended, &Limit{Field: "Budget", Duration: sec}} {
		if !os.IsTimeout(err) || !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
			t.Errorf("%v is not a timeout", err)
		}
	}
}
