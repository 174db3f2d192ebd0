package targets

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/bench/internal/jobs"
)

// limitsTold runs a job, and returns the limits that the Limiter told of.
func limitsTold(t *testing.T, j jobs.Job) (told []rebound.Change) {
	var mu sync.Mutex
	runJob(t, j, func(j jobs.Job, base http.RoundTripper) http.RoundTripper {
		client := limitedClient(j, base).(*rebound.Transport)
		client.Policy.OnChange = func(c rebound.Change) {
			mu.Lock()
			defer mu.Unlock()
			if c.Kind == rebound.ChangeLimit {
				told = append(told, c)
			}
		}
		return client
	}, 1)
	return told
}

func TestSteadyServerGivesAHandfulOfChanges(t *testing.T) {
	t.Parallel()
	for _, j := range append(jobs.Targets(), jobs.Capacities()...) {
		between(t, j.Name, len(limitsTold(t, j)), 0, 8)
	}
}

func TestLimitThatIsToldIsTheServers(t *testing.T) {
	t.Parallel()
	last := func(j jobs.Job) rebound.Change {
		told := limitsTold(t, j)
		between(t, "changes", len(told), 1, 10)
		return told[len(told)-1]
	}
	job := jobs.Job{Items: 2000, Workers: 200, Limit: jobs.Bucket{Rate: 20, Burst: 20}}
	between(t, "the rate of a bucket of 20 a second", last(job).Rate, 8, 42)
	equal(t, "without a limit", len(limitsTold(t, jobs.Job{Items: 2000, Workers: 200, Limit: jobs.Unlimited{}})), 0)
	job.Limit, job.Answer = jobs.Pool{Size: 30}, time.Second
	between(t, "the requests at once in a pool of 30", last(job).InFlight, 12, 62)
}
