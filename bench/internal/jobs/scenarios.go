package jobs

import (
	"fmt"
	"net/http"
	"time"
)

const (
	second = time.Second
	minute = time.Minute

	// grace covers the requests that are under way when a refusal is sent.
	grace = time.Second

	slow = 20 * time.Second
)

// Each of these gives a job the targets for one kind of server.

func reported(j Job) Job { j.MaxTime, j.MaxRefused, j.Blind = 1.05, 0, true; return j }
func hinted(j Job) Job   { j.MaxTime, j.MaxRefused = 1.2, 4; return j }
func raised(j Job) Job   { j.MaxTime, j.MaxRefused = 1.6, 5; return j }
func sluggish(j Job) Job { j.MaxTime, j.MaxRefused, j.Answer = 1.3, 15, slow; return j }
func known(j Job) Job    { j.MaxTime, j.MaxRefused = 1.02, 0; return j }
func shared(j Job) Job   { j.MaxTime, j.MaxRefused, j.Clients = 1.15, 8, 5; return j }

func bucket(j Job) Job {
	j.MaxTime, j.MaxRefused = 1.2, 5
	if j.Limit.PerSecond() <= 2 {
		j.MaxRefused = 10
	}
	return j
}

// Targets are one job for each kind of server that a Limiter is held to.
func Targets() []Job {
	return []Job{
		reported(Job{Name: "GitHub's headers", Items: 3000, Workers: 50, Limit: Window{Size: 500, Period: minute, Dialect: GitHub}}),
		reported(Job{Name: "RateLimit field", Items: 3000, Workers: 50, Limit: Window{Size: 100, Period: 10 * second, Dialect: IETF}}),
		reported(Job{Name: "Hourly, with 403", Items: 3000, Workers: 50, Limit: Window{Size: 1000, Period: time.Hour, Dialect: GitHub, Status: http.StatusForbidden}}),
		hinted(Job{Name: "Retry-After, a minute", Items: 3000, Workers: 50, Limit: Window{Size: 300, Period: minute}}),
		hinted(Job{Name: "Retry-After, 15 minutes, bans", Items: 3000, Workers: 50, Limit: Window{Size: 450, Period: 15 * minute, Grace: grace}}),
		bucket(Job{Name: "Bucket of 2/s", Items: 2000, Workers: 20, Limit: Bucket{Rate: 2, Burst: 5}}),
		bucket(Job{Name: "Bucket of 20/s", Items: 3000, Workers: 50, Limit: Bucket{Rate: 20, Burst: 20}}),
		bucket(Job{Name: "Bucket of 100/s, Retry-After", Items: 5000, Workers: 100, Limit: Bucket{Rate: 100, Burst: 100, RetryAfter: true}}),
		raised(Job{Name: "Bucket of 5/s, then 100/s", Items: 5000, Workers: 50, Limit: Bucket{Rate: 5, Burst: 5, RaisedAt: 2 * minute}}),
		sluggish(Job{Name: "Answers take 20s", Items: 2000, Workers: 100, Limit: Bucket{Rate: 2, Burst: 10, RetryAfter: true}}),
		known(Job{Name: "The rate is known", Items: 3000, Workers: 50, Rate: 50, Limit: Bucket{Rate: 50, Burst: 5}}),
		known(Job{Name: "No limit", Items: 3000, Workers: 10, Limit: Unlimited{}}),
		shared(Job{Name: "Five clients, one quota", Items: 3000, Workers: 50, Limit: Window{Size: 300, Period: minute, Dialect: IETF}}),
	}
}

// Hard are the servers that a Limiter does worst against. They have no targets.
func Hard() []Job {
	return []Job{
		{Name: "A window that says nothing", Items: 3000, Workers: 50, Limit: Window{Size: 300, Period: minute, Dialect: Silent}},
		{Name: "A window of one second", Items: 3000, Workers: 50, Limit: Window{Size: 100, Period: second, Dialect: IETF}},
		{Name: "No limit, 5% refused at random", Items: 3000, Workers: 50, Limit: Unlimited{Stray: 0.05}},
		{Name: "Five clients, a quota of 50", Items: 3000, Workers: 100, Clients: 5, Limit: Window{Size: 50, Period: 10 * second, Dialect: IETF}},
	}
}

// SuitsAllAtOnce reports whether j's targets hold for [Job.AllAtOnce] too. A
// first burst above a quota that refuses with 403 is lost, and with no limit
// the job is one round of answers, of which the ideal knows only the mean.
func (j Job) SuitsAllAtOnce() bool {
	w, _ := j.Limit.(Window)
	return w.Status != http.StatusForbidden && j.Limit != Unlimited{}
}

// AllAtOnce returns j with every item started together.
func (j Job) AllAtOnce() Job {
	j.Name, j.Workers = j.Name+", all at once", 0
	return j
}

// Variations move the targets' sizes, periods and workers, to show whether the
// rules were fitted to them.
func Variations() []Job {
	var all []Job
	add := func(target func(Job) Job, items int, limit Limit, workers ...int) {
		for _, n := range workers {
			j := target(Job{Items: items, Workers: n, Limit: limit})
			j.Name = fmt.Sprintf("%T%+v, %d items, %d workers, %d clients, %v", limit, limit, items, n, max(j.Clients, 1), j.answer())
			all = append(all, j)
		}
	}
	const atOnce = 0

	for _, dialect := range []Dialect{GitHub, IETF} {
		for _, w := range []Window{{Size: 50, Period: 10 * second}, {Size: 200, Period: 30 * second}, {Size: 900, Period: 15 * minute}} {
			w.Dialect = dialect
			add(reported, 3000, w, 10, 100, atOnce)
			if w.Size > 100 {
				add(shared, 4000, w, 25, 100)
			}
		}
		add(reported, 12000, Window{Size: 5000, Period: time.Hour, Dialect: dialect, Status: http.StatusForbidden}, 10, 100)
		add(sluggish, 2000, Window{Size: 100, Period: minute, Dialect: dialect}, 100, atOnce)
	}
	for _, period := range []time.Duration{minute, 15 * minute} {
		for _, size := range []int{15, 60, 180, 900} {
			add(hinted, 5000, Window{Size: size, Period: period, Grace: grace}, 10, 100, atOnce)
		}
	}
	for _, hints := range []bool{false, true} {
		for _, rate := range []float64{2, 5, 20, 100} {
			for _, burst := range []float64{max(rate/4, 3), rate, 5 * rate} {
				add(bucket, 5000+50*int(rate), Bucket{Rate: rate, Burst: burst, RetryAfter: hints}, 10, 100, atOnce)
			}
		}
		for _, rate := range []float64{2, 5, 10} {
			add(raised, 2000+1000*int(rate), Bucket{Rate: rate, Burst: 5, RetryAfter: hints, RaisedAt: 2 * minute}, 25, 100, atOnce)
		}
		for _, rate := range []float64{1, 2, 4} {
			b := Bucket{Rate: rate, Burst: 5 * rate, RetryAfter: hints}
			add(sluggish, 2000, b, 100)
			add(sluggish, 4000, b, atOnce)
			add(func(j Job) Job { j.Curt = true; return sluggish(j) }, 2500, b, 100)
		}
	}
	for _, rate := range []float64{2, 100} {
		add(func(j Job) Job { j.Rate = rate; return known(j) }, 3000, Bucket{Rate: rate, Burst: 5}, 20, 100, atOnce)
	}
	return all
}
