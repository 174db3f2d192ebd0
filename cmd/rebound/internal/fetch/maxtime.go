package fetch

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// An attemptTime is -m under --retry, where it limits each attempt as in curl.
// Zero is no limit. It is also the error for running out, which is retried like
// any timeout.
type attemptTime time.Duration

func (m attemptTime) Error() string { return fmt.Sprintf("-m of %v exceeded", time.Duration(m)) }

func (attemptTime) Timeout() bool { return true }

// watch cancels an attempt when its time is up, unless stop is called first.
func (m attemptTime) watch(began time.Time, cancel context.CancelCauseFunc) (stop func() bool) {
	if m == 0 {
		return func() bool { return true }
	}
	return time.AfterFunc(time.Duration(m)-time.Since(began), func() { cancel(m) }).Stop
}

// A timedBase applies an attemptTime up to the response headers. AttemptTimeout
// cannot, since it starts again whenever an upload progresses.
type timedBase struct {
	next  http.RoundTripper
	limit attemptTime
}

func (b timedBase) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context()) // the Transport ends its parent
	stop := b.limit.watch(time.Now(), cancel)
	resp, err := b.next.RoundTrip(req.WithContext(ctx))
	if stop() {
		return resp, err
	}
	if err == nil { // it came too late to be read
		_ = resp.Body.Close()
	}
	return nil, b.limit
}
