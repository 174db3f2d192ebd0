package rebound

import (
	"context"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/limit"
)

// A Limiter keeps requests to the pace that their server allows, so that a
// batch job loses nothing and is never banned. It holds every attempt, first
// ones too, until it may go. The oldest call goes first.
//
// The zero Limiter needs no telling. When a server says to wait, it holds all
// requests to that host. When answers report a quota, it sends no more than
// remains, on the routes that report it. When refusals keep coming, it finds the
// rate that gets through. It starts with ten requests at once, and allows more
// for as long as the server keeps up. The fields add limits of your own.
//
// Up to five refusals that it provoked spend none of a call's attempts, unless
// [Policy.MaxAttempts] or [Policy.Schedule] is set.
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
	// close one body before the next request. Zero means no limit of yours. The
	// Limiter starts with this many at once, or with Burst, if that is over ten.
	MaxInFlight int

	// Key names the limit that a request falls under, such as its API token.
	// Nil means the request's host.
	Key func(*http.Request) string

	// Store shares Rate and pauses among processes. If it fails, the Limiter
	// goes on alone until it is back. A call waits for it for at most a quarter
	// of its time. Nil means none.
	Store Store

	gates limit.Table
}

// A Store keeps the state that the Limiters of several processes share. A key
// is the SHA-256 of a Limiter's key, in lower-case hex. A call that takes over
// a second counts as failed.
type Store interface {
	// Take reserves key's next turn, and returns the time until it. Turns are
	// every apart, and burst of them may come together; every is zero without
	// a Rate. During a pause it reserves nothing, and returns what is left of it.
	Take(ctx context.Context, key string, every time.Duration, burst int) (wait time.Duration, booked bool, err error)

	// Pause holds key's requests for d, unless they are already held for longer.
	Pause(ctx context.Context, key string, d time.Duration) error
}

func (l *Limiter) rules() limit.Rules {
	return limit.Rules{Rate: l.Rate, Burst: l.Burst, MaxInFlight: l.MaxInFlight, Store: l.Store}
}

func (l *Limiter) key(req *http.Request) string {
	if l.Key != nil {
		return l.Key(req)
	}
	return endpoint.Host(req.URL)
}

func (l *Limiter) validate() error {
	switch {
	case l == nil:
	case !(l.Rate >= 0 && l.Rate <= math.MaxFloat64):
		return invalid("Limiter.Rate", l.Rate, "must be finite and not negative")
	case l.Burst < 0:
		return invalid("Limiter.Burst", l.Burst, negative)
	case l.MaxInFlight < 0:
		return invalid("Limiter.MaxInFlight", l.MaxInFlight, negative)
	}
	return nil
}

// limitedBy returns why a call stops that the Limiter did not admit, and when
// another is worth making.
func limitedBy(err error) (Reason, time.Duration) {
	if late := new(limit.Late); errors.As(err, &late) {
		return ReasonLimited, late.After
	}
	return reasonEnded, 0
}
