package fetch

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/sender"
	"github.com/rebound/rebound/cmd/rebound/internal/spool"
	"github.com/rebound/rebound/cmd/rebound/internal/writeout"
	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/safety"
)

// A transfer is one try at a source, from its first request to the end of the
// body. The atomic fields are also set by net/http's goroutines, and by a
// download that is left behind when time runs out.
type transfer struct {
	*fetch
	hop     hop
	final   bool                    // no mirror is left
	earlier int                     // attempts that were spent before starting over
	cancel  context.CancelCauseFunc // ends the requests

	began    time.Time                     // the hop's last attempt
	attempts int                           // of the hop, up to its answer
	stopped  atomic.Pointer[rebound.Event] // why the retries were given up
	broke    bool                          // the answer's body did

	resource string        // what the hop asks for, under -C -
	rest     *continuation // nil unless it asks for the rest of the part

	plainWrite bool        // the hop could be applied twice if it were sent twice
	sent       atomic.Bool // a plain write has left, and the server has not turned it down
	applied    bool        // one was answered with the way to its result

	received             spool.Spool // the head of each hop, if a flag shows them
	offered              string      // the first file name among them
	result               writeout.Result
	uploaded, downloaded atomic.Int64
}

func (f *fetch) newTransfer(first hop, final bool, earlier int) *transfer {
	if f.last != nil {
		f.last.received.Close()
	}
	f.last = &transfer{fetch: f, hop: first, final: final, earlier: earlier}
	return f.last
}

func (t *transfer) run(ctx context.Context) error {
	// Ending the requests does not end ctx. That would leave a download behind,
	// which could still be writing when the next transfer begins.
	requests, cancel := context.WithCancelCause(ctx)
	t.cancel = cancel
	defer cancel(nil)
	if t.hop.mirror {
		requests = sender.Anonymous(requests)
	}
	defer func() { t.result.Took = time.Since(t.began) }()
	resp, err := t.follow(requests)
	if err != nil {
		return err
	}
	if resp.StatusCode == http.StatusSwitchingProtocols { // its body outlives its context
		context.AfterFunc(requests, func() { _ = resp.Body.Close() })
	}
	defer t.attemptTime.watch(t.began, cancel)()
	if err := t.rejoin(ctx, resp); err != nil {
		return err
	}
	return t.answer(ctx, resp)
}

// send makes the hop's attempts.
func (t *transfer) send(ctx context.Context) (*http.Response, error) {
	meter := func(int64) {}
	if size := t.hop.size(); size > 0 {
		meter = t.out.Meter("sending", size)
	}
	req := t.hop.request(func(position int64) {
		t.uploaded.Store(position)
		meter(position)
	})
	req = t.askForRest(req)
	t.uploaded.Store(0)
	t.result.Request, t.result.Response, t.result.Facts, t.began = req, nil, sender.Facts{}, time.Now()
	if err := t.sender.Check(req.URL); err != nil {
		return nil, err
	}
	if t.plainWrite = !t.policy.AssumeIdempotent && !safety.Idempotent(req.Method, req.Header); t.plainWrite {
		// A signal can end the call with no word from the library on what was sent.
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GotConn: func(httptrace.GotConnInfo) { t.sent.Store(true) },
		})
	}
	t.attempts = 1
	policy := t.hopPolicy()
	resp, err := t.transport.RoundTrip(req.WithContext(rebound.WithPolicy(ctx, func(p *rebound.Policy) { *p = policy })))
	t.noteAttempt()
	if err != nil && t.rest != nil && fault.Malformed(err) {
		return nil, t.refute()
	}
	if err != nil {
		return nil, t.transportFailure(ctx, exit.Permanent, err)
	}
	return resp, t.noteAnswer(resp)
}

func (t *transfer) hopPolicy() rebound.Policy {
	p := t.policy
	p.MaxAttempts, p.Budget, p.AttemptTimeout = t.attemptsAfter(t.earlier), t.limits.nextBudget(), t.attemptTimeout(t.plainWrite)
	p.OnRetry = func(e rebound.Event) {
		t.sent.Store(false) // or there would be no retry
		t.retried.Add(1)
		if !e.Resuming {
			t.attempts++
		}
		cause := console.ErrorText(e.Err)
		if e.Response != nil {
			cause = console.StatusText(e.Response)
		}
		e.Attempt += t.earlier
		t.out.Retrying(e, cause)
	}
	p.OnGiveUp = t.stop
	if t.retryTime > 0 {
		p.Classify = t.stopWhenLate
	}
	return p
}

// stopWhenLate applies --retry-max-time, which is no Budget: as in curl, it cuts
// neither an attempt nor a wait short.
func (t *transfer) stopWhenLate(e rebound.Event, v *rebound.Verdict) {
	if v.Retry && v.Safe && !e.Resuming && t.limits.pastRetryTime(v.After) {
		v.Retry, e.Reason = false, reasonRetryTime
		t.sent.Store(false) // or a retry would not be safe
		t.stop(e)
	}
}

func (t *transfer) stop(e rebound.Event) {
	e.Attempt += t.earlier
	t.stopped.Store(&e)
}
