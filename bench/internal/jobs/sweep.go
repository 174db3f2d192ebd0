package jobs

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"
)

// Draw returns the job of the sweep that has this seed. It combines a limit, a
// dialect, routes, oddities and an incident.
func Draw(seed uint64) Job {
	rng := rand.New(rand.NewPCG(seed, 1))
	const ms = time.Millisecond
	j := Job{
		Items: 1200, Curt: true,
		Workers: oneOf(rng, 1, 4, 16, 50, 200),
		Answer:  oneOf(rng, 30*ms, 100*ms, 500*ms, 2*second),
		Routes:  oneOf(rng, OneRoute, OneRoute, OneRoute, HalfExempt, LoginOnly),
	}
	dialect := oneOf(rng, Silent, RetryAfter, GitHub, IETF)
	status := oneOf(rng, http.StatusTooManyRequests, http.StatusTooManyRequests, http.StatusServiceUnavailable)

	rate := oneOf(rng, 2.0, 5, 20, 50)
	window := Window{Size: oneOf(rng, 100, 250, 500), Period: oneOf(rng, 10*second, minute, 5*minute, 15*minute), Dialect: dialect, Status: status}
	if dialect == RetryAfter {
		window.Grace = oneOf(rng, 0, grace)
	}
	j.Limit = oneOf[Limit](rng,
		Unlimited{},
		Bucket{Rate: rate, Burst: rate * oneOf(rng, 1.0, 2, 5), Dialect: dialect, Status: status},
		window,
		AtOnce{Most: oneOf(rng, 3, 8, 30), Dialect: dialect, Status: status},
		Pool{Size: oneOf(rng, 6, 16, 48)},
	)
	if j.Routes == LoginOnly {
		j.Limit = Window{Size: 20, Period: time.Hour, Dialect: dialect, Status: status}
	}

	j.Oddities = Oddities{Cache: rng.IntN(4) == 0, Poison: rng.IntN(4) == 0, Stray: oneOf(rng, 0, 0, 0, 0.02), Dialect: dialect, Status: status}
	if rng.IntN(2) == 0 {
		kind := oneOf(rng, AllRefused, HalfRefused, AllUnavailable, LongHint, Slower, Lifted)
		j.Incident = Incident{Kind: kind, Lasts: oneOf(rng, 10*second, minute, 10*minute), Times: 4}
	}
	j.Name = fmt.Sprintf("seed %d: %T%+v, %v, %+v, %+v, %d workers, %v", seed, j.Limit, j.Limit, j.Routes, j.Oddities, j.Incident, j.Workers, j.Answer)
	return j
}

func oneOf[T any](rng *rand.Rand, values ...T) T { return values[rng.IntN(len(values))] }

// WithoutLimit returns j on a server that has its oddities, and no limit or incident.
func (j Job) WithoutLimit() Job {
	j.Limit, j.Incident = Unlimited{}, Incident{}
	return j
}

// A Grade says whether a job of the sweep held.
type Grade struct {
	Lost    int // items, beyond those that no client could be sure to save
	Banned  bool
	Refused float64 // as a share of the requests
	Time    float64 // against the ideal or the time without a limit, whichever is longer
	Slow    bool    // that is too long, after all allowances
}

// Grade judges a run. unlimited is the time of [Job.WithoutLimit], with retries alone.
func (r Result) Grade(unlimited time.Duration) Grade {
	j := r.Job
	least := max(j.Ideal(), unlimited)
	allowed := least*7/4 + minute + r.Asked
	if j.Incident.Kind != NoIncident && j.Incident.Kind != Lifted {
		allowed += 2*j.Incident.Lasts + 4*minute // the incident, and the time to recover from it
	}
	g := Grade{
		Lost: r.Lost - r.Doomed, Banned: r.Banned,
		Refused: float64(len(r.Refused)) / float64(len(r.Refused)+len(r.Accepted)),
		Time:    r.Took.Seconds() / least.Seconds(), Slow: r.Took > allowed,
	}
	if w, ok := j.Limit.(Window); ok && w.Dialect == Silent {
		g.Lost = max(g.Lost-j.Items/200, 0)
	}
	return g
}

// Safe reports whether the job lost nothing and was not banned.
func (g Grade) Safe() bool { return g.Lost == 0 && !g.Banned }

// Holds reports whether it was also in time, and had under 40% refused.
func (g Grade) Holds() bool { return g.Safe() && !g.Slow && g.Refused < 0.4 }
