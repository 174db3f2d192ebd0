package targets

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/bench/internal/jobs"
)

func limitedClient(j jobs.Job, base http.RoundTripper) http.RoundTripper {
	return &rebound.Transport{Base: base, Policy: rebound.Policy{AttemptTimeout: j.AttemptTimeout(), Limiter: &rebound.Limiter{Rate: j.Rate}}}
}

func plainClient(j jobs.Job, base http.RoundTripper) http.RoundTripper {
	return &rebound.Transport{Base: base, Policy: rebound.Policy{AttemptTimeout: j.AttemptTimeout()}, DisableThrottle: true}
}

func runJob(t *testing.T, j jobs.Job, client jobs.Client, seed uint64) (r jobs.Result) {
	synctest.Test(t, func(*testing.T) { r = j.Run(client, seed) })
	return r
}

// scoreJob takes the mean of a few runs, since jitter is not seeded.
func scoreJob(t *testing.T, j jobs.Job, client jobs.Client, runs int) jobs.Score {
	results := make([]jobs.Result, runs)
	for i := range results {
		results[i] = runJob(t, j, client, uint64(i))
	}
	return jobs.Mean(results...)
}

// bench/jobs runs these with many more sizes, periods and workers.
func TestLimiterFinishesJobsAtTheServersPace(t *testing.T) {
	for _, j := range jobs.Targets() {
		forms := []jobs.Job{j}
		if j.SuitsAllAtOnce() {
			forms = append(forms, j.AllAtOnce())
		}
		for _, j := range forms {
			t.Run(j.Name, func(t *testing.T) {
				t.Parallel()
				score := scoreJob(t, j, limitedClient, 3)
				if t.Log(score); !score.Meets(j) {
					t.Errorf("want at most time ×%v and %v%% refused, with no loss or ban", j.MaxTime, j.MaxRefused)
				}
			})
		}
	}
}

// The jobs show nothing unless their servers punish a client that only retries.
func TestJobsDefeatRetriesAlone(t *testing.T) {
	for name, limit := range map[string]jobs.Limit{
		"window": jobs.Window{Size: 20, Period: time.Minute, Dialect: jobs.GitHub, Status: http.StatusForbidden},
		"bucket": jobs.Bucket{Rate: 2, Burst: 2},
	} {
		if score := scoreJob(t, jobs.Job{Items: 300, Limit: limit}, plainClient, 1); score.Lost < 50 {
			t.Errorf("%s: %v; want most items lost", name, score)
		}
	}
	banning := jobs.Job{Items: 300, Workers: 50, Answer: 2 * time.Second, Limit: jobs.Window{Size: 60, Period: time.Minute, Grace: time.Second}}
	if score := scoreJob(t, banning, plainClient, 1); !score.Banned {
		t.Errorf("%v; want a ban", score)
	}
}

func TestSilentWindowLosesNextToNothing(t *testing.T) {
	for _, workers := range []int{1, 5, 300} {
		j := jobs.Job{Items: 3000, Workers: workers, Limit: jobs.Window{Size: 300, Period: time.Minute}}
		between(t, "percent lost", scoreJob(t, j, limitedClient, 1).Lost, 0, 0.49)
	}
}

// Each burst has one refusal, and the second's pause that it costs dwarfs the burst.
func TestLoneWorkerFindsTheRateBetweenPauses(t *testing.T) {
	for _, b := range []jobs.Bucket{{Rate: 60, Burst: 10}, {Rate: 200, Burst: 30}} {
		b.Dialect = jobs.RetryAfter
		j := jobs.Job{Items: 300 * int(b.Rate), Workers: 1, Answer: time.Millisecond, Limit: b, MaxTime: 1.3, MaxRefused: 8}
		if score := scoreJob(t, j, limitedClient, 1); !score.Meets(j) {
			t.Errorf("%+v: %v", b, score)
		}
	}
}

func TestStray429sDoNotSlowAJob(t *testing.T) {
	j := jobs.Job{Items: 4000, Workers: 10, Limit: jobs.Unlimited{Stray: 0.01}}
	with, without := scoreJob(t, j, limitedClient, 2), scoreJob(t, j, plainClient, 2)
	between(t, "time with a Limiter, against without", with.Time/without.Time, 0.8, 1.2)
}

func TestLimiterFindsAServersCapacity(t *testing.T) {
	for _, j := range append(jobs.Capacities(), jobs.Nearby()...) {
		t.Run(j.Name, func(t *testing.T) {
			t.Parallel()
			r := runJob(t, j, limitedClient, 0)
			score := jobs.Mean(r)
			if t.Logf("%v, median wait %v", score, r.MedianQueued()); !score.Meets(j) {
				t.Errorf("want at most time ×%v and %v%% refused, with no loss", j.MaxTime, j.MaxRefused)
			}
			if _, queues := j.Limit.(jobs.Pool); queues {
				between(t, "the median wait in the server's queue", r.MedianQueued(), 0, j.Answer*5/2)
			}
		})
	}
}

// Answers then take 8s, so even a short queue would outlast AttemptTimeout.
func TestPoolThatGetsSlowerLosesNothing(t *testing.T) {
	t.Parallel()
	for _, size := range []int{6, 16, 48} {
		for _, routes := range []jobs.Routes{jobs.OneRoute, jobs.HalfExempt} {
			j := jobs.Job{
				Items: 1200, Workers: 200, Answer: 2 * time.Second, Routes: routes, Limit: jobs.Pool{Size: size},
				Incident: jobs.Incident{Kind: jobs.Slower, Times: 4, Lasts: 10 * time.Minute},
			}
			if score := scoreJob(t, j, limitedClient, 5); score.Lost > 0 {
				t.Errorf("a pool of %d, %v: %v", size, routes, score)
			}
		}
	}
}

func TestLimiterCostsLittleWhereThereIsRoom(t *testing.T) {
	for _, j := range jobs.Roomy() {
		t.Run(j.Name, func(t *testing.T) {
			t.Parallel()
			runs := 1
			if j.Oddities.Stray > 0 || j.Spread { // a few unlucky calls decide a run's time
				runs = 10
			}
			with, without := scoreJob(t, j, limitedClient, runs), scoreJob(t, j, plainClient, runs)
			t.Logf("×%.3f; %v, against %v", with.Time/without.Time, with, without)
			between(t, "time with a Limiter, against without", with.Time/without.Time, 0, j.MaxTime)
			between(t, "percent lost", with.Lost, 0, without.Lost)
		})
	}
}
