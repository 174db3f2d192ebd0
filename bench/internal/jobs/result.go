package jobs

import (
	"fmt"
	"slices"
	"time"
)

// A Result is what happened in one run.
type Result struct {
	Job               Job
	Took              time.Duration
	Accepted, Refused []time.Duration // when each request reached the server, in order
	FirstBurst        int             // refusals of requests that were sent at the very start
	Lost              int             // items whose call failed
	Doomed            int             // those of them that an incident refused, or that are always refused
	Banned            bool

	Queued []time.Duration // how long each request stood in a Pool's queue
	Asked  time.Duration   // the time that the server's hints covered, but for a Window's own
}

// MedianQueued returns the usual wait in a Pool's queue.
func (r Result) MedianQueued() time.Duration {
	return slices.Sorted(slices.Values(r.Queued))[len(r.Queued)/2]
}

// A Score is the mean of each measure over some runs.
type Score struct {
	Time    float64 // against the ideal
	Refused float64 // in percent of the items
	Lost    float64 // in percent of the items
	Banned  bool    // in any run
}

// Mean scores runs of one job.
func Mean(runs ...Result) Score {
	var s Score
	for _, r := range runs {
		refused := len(r.Refused)
		if r.Job.Blind || r.Job.Workers == 0 {
			refused -= r.FirstBurst
		}
		percent := 100 / float64(r.Job.Items*len(runs))
		s.Time += r.Took.Seconds() / r.Job.Ideal().Seconds() / float64(len(runs))
		s.Refused += float64(refused) * percent
		s.Lost += float64(r.Lost) * percent
		s.Banned = s.Banned || r.Banned
	}
	return s
}

// Meets reports whether the score reaches the job's targets.
func (s Score) Meets(j Job) bool {
	return s.Lost == 0 && !s.Banned && s.Time <= j.MaxTime && s.Refused <= j.MaxRefused
}

func (s Score) String() string {
	return fmt.Sprintf("time ×%.3f, %.2f%% refused, %.2f%% lost, banned: %t", s.Time, s.Refused, s.Lost, s.Banned)
}
