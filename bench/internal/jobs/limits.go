package jobs

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"
)

// A Limit is a server's rule for which requests it takes.
type Limit interface {
	// PerSecond returns the rate that it allows in the long run, as it starts. It
	// is infinite if the limit is not a rate.
	PerSecond() float64
	// judge returns a function that rules on each request, one at a time.
	judge(start time.Time, rng *rand.Rand) func(visit) ruling
	// earliest returns the soonest that the nth request, from 1, can be taken, if
	// each takes so much work.
	earliest(n int, work time.Duration) time.Duration
}

// A visit is a request as it reaches the server.
type visit struct {
	now    time.Time
	work   time.Duration // what it takes, if it is accepted
	header http.Header   // of its response
}

// A ruling is what a Limit makes of a visit.
type ruling struct {
	status int
	queued time.Duration // before its work begins
	asks   time.Duration // the wait that the response states
}

var accepted = ruling{status: http.StatusOK}

func refusal(status int) int { return cmp.Or(status, http.StatusTooManyRequests) }

// Unlimited has no limit.
type Unlimited struct {
	Stray float64 // the share of requests that it refuses all the same, at random
}

func (Unlimited) PerSecond() float64 { return math.Inf(1) }

func (Unlimited) earliest(int, time.Duration) time.Duration { return 0 }

func (u Unlimited) judge(_ time.Time, rng *rand.Rand) func(visit) ruling {
	return func(visit) ruling {
		if rng.Float64() < u.Stray {
			return ruling{status: http.StatusTooManyRequests}
		}
		return accepted
	}
}

// A Window takes Size requests in each Period.
type Window struct {
	Size    int
	Period  time.Duration
	Dialect Dialect
	Status  int // of a refusal; zero means 429

	// A client that sends on for longer than this after a refusal, and before the
	// reset, is banned for good. Zero bans nobody.
	Grace time.Duration
}

func (w Window) PerSecond() float64 { return float64(w.Size) / w.Period.Seconds() }

func (w Window) earliest(n int, _ time.Duration) time.Duration {
	return time.Duration((n-1)/w.Size) * w.Period
}

func (w Window) judge(start time.Time, _ *rand.Rand) func(visit) ruling {
	var (
		reset, warned time.Time
		left          int
		banned        bool
	)
	return func(v visit) ruling {
		if !v.now.Before(reset) {
			reset, left, warned = start.Add(v.now.Sub(start).Truncate(w.Period)+w.Period), w.Size, time.Time{}
		}
		if banned = banned || w.Grace > 0 && !warned.IsZero() && v.now.Sub(warned) > w.Grace; banned {
			return ruling{status: statusBanned}
		}
		if left > 0 {
			left--
			w.Dialect.report(v, left, reset.Sub(v.now))
			return accepted
		}
		if warned.IsZero() {
			warned = v.now
		}
		w.Dialect.report(v, 0, reset.Sub(v.now))
		w.Dialect.hint(v, reset.Sub(v.now))
		return ruling{status: refusal(w.Status)}
	}
}

// A Bucket earns Rate tokens a second, and holds at most Burst. It starts full.
// Its hint is the time to the next token, and its reset the time until it is full.
type Bucket struct {
	Rate, Burst float64
	Dialect     Dialect
	Status      int           // of a refusal; zero means 429
	RaisedAt    time.Duration // when Rate and Burst grow twentyfold; zero is never
}

const raise = 20

func (b Bucket) PerSecond() float64 { return b.Rate }

func (b Bucket) earliest(n int, _ time.Duration) time.Duration {
	due := max(float64(n)-b.Burst, 0) / b.Rate
	if at := b.RaisedAt.Seconds(); at > 0 && due > at {
		due = at + (due-at)/raise
	}
	return duration(due)
}

func (b Bucket) judge(start time.Time, _ *rand.Rand) func(visit) ruling {
	tokens, updated := b.Burst, start
	return func(v visit) ruling {
		rate, burst := b.Rate, b.Burst
		if b.RaisedAt > 0 && updated.Sub(start) >= b.RaisedAt {
			rate, burst = raise*rate, raise*burst
		}
		tokens, updated = min(tokens+rate*v.now.Sub(updated).Seconds(), burst), v.now
		r := accepted
		if tokens >= 1 {
			tokens--
		} else {
			r = ruling{status: refusal(b.Status), asks: b.Dialect.hint(v, duration((1-tokens)/rate))}
		}
		r.asks = max(r.asks, b.Dialect.report(v, int(tokens), duration((burst-tokens)/rate)))
		return r
	}
}

// AtOnce works on so many requests, and refuses the rest.
type AtOnce struct {
	Most    int
	Dialect Dialect // it has no quota to report, but may give a hint
	Status  int     // of a refusal; zero means 429
}

func (AtOnce) PerSecond() float64 { return math.Inf(1) }

func (a AtOnce) earliest(n int, work time.Duration) time.Duration {
	return time.Duration((n-1)/a.Most) * work
}

func (a AtOnce) judge(time.Time, *rand.Rand) func(visit) ruling {
	ends := make([]time.Time, a.Most)
	return func(v visit) ruling {
		free := slices.IndexFunc(ends, func(end time.Time) bool { return !end.After(v.now) })
		if free < 0 {
			return ruling{status: refusal(a.Status), asks: a.Dialect.hint(v, time.Second)}
		}
		ends[free] = v.now.Add(v.work)
		return accepted
	}
}

// A Pool works on Size requests, and queues the rest without end. It does the
// work even if the client has left.
type Pool struct {
	Size    int
	Gateway time.Duration // an answer that takes longer is a 504; zero is never
	FallsTo int           // its size for a minute, from fallsAt on; zero is no change
}

const fallsAt, fallsFor = 30 * time.Second, time.Minute

func (Pool) PerSecond() float64 { return math.Inf(1) }

func (p Pool) earliest(n int, work time.Duration) time.Duration {
	at := time.Duration((n-1)/p.Size) * work
	if p.FallsTo == 0 || at < fallsAt {
		return at
	}
	share := float64(p.FallsTo) / float64(p.Size)
	return min(fallsAt+duration((at-fallsAt).Seconds()/share), at+duration(fallsFor.Seconds()*(1-share)))
}

func (p Pool) judge(start time.Time, _ *rand.Rand) func(visit) ruling {
	ends := make([]time.Time, p.Size)
	return func(v visit) ruling {
		for i, end := range ends {
			if end.Before(v.now) {
				ends[i] = v.now
			}
			if away := ends[i].Sub(start) - fallsAt; p.FallsTo > 0 && i >= p.FallsTo && away >= 0 && away < fallsFor {
				ends[i] = start.Add(fallsAt + fallsFor)
			}
		}
		begins := slices.MinFunc(ends, time.Time.Compare)
		ends[slices.Index(ends, begins)] = begins.Add(v.work)
		r := ruling{status: http.StatusOK, queued: begins.Sub(v.now)}
		if p.Gateway > 0 && r.queued+v.work > p.Gateway {
			return ruling{status: http.StatusGatewayTimeout, queued: p.Gateway}
		}
		return r
	}
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
