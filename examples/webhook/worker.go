package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/riverqueue/river"

	"github.com/rebound/rebound"
)

// maxRetryAfter is the longest wait that a receiver can ask for. Beyond it, a
// dead letter that someone will see is better than a job that nobody does.
const maxRetryAfter = 7 * 24 * time.Hour

// A pace holds the timings, which the demonstration and the tests shorten.
type pace struct {
	policy rebound.Policy // its Budget bounds one try
	poll   time.Duration  // how often to look for deliveries that are due
}

func realPace() pace {
	policy := rebound.WebhookPolicy()
	policy.Budget = 30 * time.Second
	policy.ExtraStatuses = append(policy.ExtraStatuses, passingStatuses()...)
	return pace{policy: policy, poll: time.Second}
}

// passingStatuses are those by which a receiver, or a CDN in front of it, can
// mean "not now". A try too many costs less than a dead letter too soon.
func passingStatuses() []int {
	statuses := []int{http.StatusConflict, http.StatusMisdirectedRequest, http.StatusLocked, http.StatusFailedDependency, http.StatusTooEarly}
	for status := 500; status < 600; status++ {
		if status != http.StatusNotImplemented {
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// A worker decides what becomes of a delivery after each try.
type worker struct {
	river.WorkerDefaults[delivery]
	pace
	sender *sender
	log    *slog.Logger
}

func newWorker(secret string, p pace, log *slog.Logger) (*worker, error) {
	s, err := newSender(secret, p.policy)
	if err != nil {
		return nil, err
	}
	return &worker{pace: p, sender: s, log: log}, nil
}

// Work makes one try. To River, nil means delivered, JobCancel makes a dead
// letter, and any other error asks for a try at NextRetry.
func (w *worker) Work(ctx context.Context, job *river.Job[delivery]) error {
	log := w.log.With("id", job.Args.ID, "host", job.Args.host(), "try", job.Attempt)

	err := w.sender.post(ctx, job.Args)
	if err == nil {
		log.Info("delivered")
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err() // cut short from our side, which says nothing of the receiver
	}
	wait, final := w.plan(job.Attempt, err)
	if final != nil {
		log.Warn("dead letter", "error", final)
		return river.JobCancel(final)
	}
	log.Info("will retry", "error", err, "wait", wait.Round(time.Millisecond))
	job.Args.wait = wait
	return err
}

// plan returns the wait after a try that failed with err, or why it was the last.
func (w *worker) plan(try int, err error) (time.Duration, error) {
	var failure *transientError
	if !errors.As(err, &failure) {
		return 0, fmt.Errorf("permanent: %w", err)
	}
	wait, ok := w.policy.Delay(try)
	if !ok {
		return 0, fmt.Errorf("out of tries: %w", err)
	}
	if failure.retryAfter > maxRetryAfter {
		return 0, fmt.Errorf("asked to wait over %v: %w", maxRetryAfter, err)
	}
	// Retry-After moves the whole range up. With max(wait, retryAfter), every
	// delivery that was told the same time would come back at once.
	shortest, _, _ := w.policy.DelayRange(try)
	return wait + max(failure.retryAfter-shortest, 0), nil
}

// NextRetry tells River when the next try is due.
func (w *worker) NextRetry(job *river.Job[delivery]) time.Time {
	wait := job.Args.wait
	if wait == 0 {
		// The try never finished: its worker was killed, say. That is no
		// reason to keep the receiver waiting for hours.
		wait, _ = w.policy.Delay(1)
	}
	return time.Now().Add(wait)
}

func (w *worker) riverConfig() *river.Config {
	workers := river.NewWorkers()
	river.AddWorker(workers, w)
	try := w.policy.Budget
	return &river.Config{
		Workers: workers,
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 20}},
		Logger:  slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),

		FetchPollInterval: w.poll,
		FetchCooldown:     w.poll / 10,

		SoftStopTimeout:      try * 2 / 3,
		JobTimeout:           try * 3 / 2,
		RescueStuckJobsAfter: try * 2, // River would leave a killed worker's jobs for an hour

		// These are the dead letters, which River would delete within a week.
		CancelledJobRetentionPeriod: -1,
		DiscardedJobRetentionPeriod: -1,
	}
}
