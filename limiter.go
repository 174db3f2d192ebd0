package rebound

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/limit"
)

// A Limiter keeps requests to the pace that their server allows, so that a
// batch job loses nothing and is never banned. It holds every attempt, first
// ones too, until its turn has come. The oldest call goes first.
//
// The zero Limiter needs no telling. When a server says to wait, it holds all
// requests to that host. When answers report a quota, it sends no more than
// remains. When 429s keep coming, it finds the rate that gets through. The
// fields add limits of your own.
//
// Transports may share a Limiter. It must not be copied, changed after its
// first use, made anew in PolicyFor, or shared with a Transport in its own Base.
type Limiter struct {
	// Rate is the most requests a second, for each key. Zero means no limit
	// of yours.
	Rate float64

	// Burst is how many requests may go together under Rate. Zero means 1.
	Burst int

	// MaxInFlight is the most attempts at once, for each key and in this
	// process. An attempt counts until its response body ends or is closed, so
	// close one body before the next request. Zero means no limit.
	MaxInFlight int

	// Key names the limit that a request falls under, such as its API token.
	// Nil means the request's host.
	Key func(*http.Request) string

	// Store shares Rate and pauses among processes. If it fails, the Limiter
	// goes on alone until it is back. Nil means none.
	Store Store

	gates limit.Table
}

// A Store keeps the state that the Limiters of several processes share. A key
// is the SHA-256 of a Limiter's key, in lower-case hex. A call that takes over
// a second counts as failed.
type Store interface {
	// Take books key's next turn, and returns the time until it. Turns are
	// every apart, and burst of them may come together; every is zero without
	// a Rate. During a pause it books nothing, and returns what is left of it.
	Take(ctx context.Context, key string, every time.Duration, burst int) (wait time.Duration, booked bool, err error)

	// Pause holds key's requests for d, unless they are already held for longer.
	Pause(ctx context.Context, key string, d time.Duration) error
}

func (l *Limiter) rules() limit.Rules {
	return limit.Rules{Rate: l.Rate, Burst: l.Burst, MaxInFlight: l.MaxInFlight, Store: l.Store}
}

// newTurn returns a turn for req, which has yet to be admitted.
func (l *Limiter) newTurn(req *http.Request) *turn {
	if l.Key != nil {
		return &turn{limiter: l, key: l.Key(req)}
	}
	return &turn{limiter: l, key: endpoint.Host(req.URL)}
}

// A turn is an attempt's place at the Limiter. Its methods do nothing on nil.
type turn struct {
	limiter *Limiter
	key     string
	place   limit.Place
	unwatch func() bool // may be nil

	// The place goes back only once both are set, or the next request could
	// leave before the Limiter has heard of this one's Retry-After.
	reported, ended atomic.Bool
}

// report tells the Limiter what came of the attempt, whose call has context ctx.
func (t *turn) report(ctx context.Context, o *outcome) {
	if t == nil {
		return
	}
	answer := limit.Answer{After: o.After}
	if o.resp != nil {
		answer.Status, answer.Header = o.resp.StatusCode, o.resp.Header
	}
	t.place.Report(answer)
	if t.limiter.MaxInFlight > 0 && ctx.Done() != nil && !t.ended.Load() {
		t.unwatch = context.AfterFunc(ctx, t.place.Release) // a caller that cancels may never close the body
	}
	if t.reported.Store(true); t.ended.Load() {
		t.release()
	}
}

// end says that the attempt is over. It may be called from any goroutine.
func (t *turn) end() {
	if t == nil {
		return
	}
	if t.ended.Store(true); t.reported.Load() {
		t.release()
	}
}

// release gives the place back now.
func (t *turn) release() {
	if t == nil {
		return
	}
	if t.unwatch != nil {
		t.unwatch()
	}
	t.place.Release()
}

// paused returns for how long the Limiter holds every request of t's key.
func (t *turn) paused() time.Duration {
	if t == nil {
		return 0
	}
	return t.limiter.gates.Paused(t.key)
}
