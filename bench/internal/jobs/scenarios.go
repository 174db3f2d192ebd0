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
func hinted(j Job) Job   { j.MaxTime, j.MaxRefused = 1.2, 12; return j }
func raised(j Job) Job   { j.MaxTime, j.MaxRefused = 1.6, 5; return j }
func sluggish(j Job) Job { j.MaxTime, j.MaxRefused, j.Answer = 1.4, 15, slow; return j }
func known(j Job) Job    { j.MaxTime, j.MaxRefused = 1.02, 0; return j }
func shared(j Job) Job   { j.MaxTime, j.MaxRefused, j.Clients = 1.15, 8, 5; return j }

func bucket(j Job) Job {
	j.MaxTime, j.MaxRefused = 1.3, 8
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
		hinted(Job{Name: "Retry-After, a minute", Items: 3000, Workers: 50, Limit: Window{Size: 300, Period: minute, Dialect: RetryAfter}}),
		hinted(Job{Name: "Retry-After, 15 minutes, bans", Items: 3000, Workers: 50, Limit: Window{Size: 450, Period: 15 * minute, Dialect: RetryAfter, Grace: grace}}),
		bucket(Job{Name: "Bucket of 2/s", Items: 2000, Workers: 20, Limit: Bucket{Rate: 2, Burst: 5}}),
		bucket(Job{Name: "Bucket of 20/s", Items: 3000, Workers: 50, Limit: Bucket{Rate: 20, Burst: 20}}),
		bucket(Job{Name: "Bucket of 100/s, Retry-After", Items: 5000, Workers: 100, Limit: Bucket{Rate: 100, Burst: 100, Dialect: RetryAfter}}),
		raised(Job{Name: "Bucket of 5/s, then 100/s", Items: 5000, Workers: 50, Limit: Bucket{Rate: 5, Burst: 5, RaisedAt: 2 * minute}}),
		sluggish(Job{Name: "Answers take 20s", Items: 2000, Workers: 100, Limit: Bucket{Rate: 2, Burst: 10, Dialect: RetryAfter}}),
		known(Job{Name: "The rate is known", Items: 3000, Workers: 50, Rate: 50, Limit: Bucket{Rate: 50, Burst: 5}}),
		known(Job{Name: "No limit", Items: 3000, Workers: 10, Limit: Unlimited{}}),
		shared(Job{Name: "Five clients, one quota", Items: 3000, Workers: 50, Limit: Window{Size: 300, Period: minute, Dialect: IETF}}),
	}
}

// Capacities are servers that can do only so much, and give no hint of it.
func Capacities() []Job {
	const unavailable = http.StatusServiceUnavailable
	queues := func(j Job) Job { j.MaxTime = 1.15; return j }
	sheds := func(j Job) Job { j.MaxTime, j.MaxRefused, j.Workers, j.Curt = 1.2, 30, 300, true; return j }
	return []Job{
		queues(Job{Name: "Pool of 8, 500 ms", Items: 3000, Workers: 1000, Answer: second / 2, Limit: Pool{Size: 8}}),
		queues(Job{Name: "Pool of 6, 4s", Items: 1500, Workers: 300, Answer: 4 * second, Limit: Pool{Size: 6}}),
		queues(Job{Name: "Pool of 48, 150 ms", Items: 6000, Workers: 500, Answer: 150 * time.Millisecond, Limit: Pool{Size: 48}}),
		queues(Job{Name: "Pool of 16, 1s, 504 after 10s", Items: 3000, Workers: 400, Answer: second, Limit: Pool{Size: 16, Gateway: 10 * second}}),
		{Name: "Pool of 40, then 8 for a minute", Items: 9000, Workers: 400, Answer: second / 2, MaxTime: 1.2, Limit: Pool{Size: 40, FallsTo: 8}},
		sheds(Job{Name: "503 beyond 5 at once", Items: 2000, Answer: 300 * time.Millisecond, Limit: AtOnce{Most: 5, Status: unavailable}}),
		sheds(Job{Name: "503 beyond 30 at once", Items: 5000, Answer: 300 * time.Millisecond, Limit: AtOnce{Most: 30, Status: unavailable}}),
		sheds(Job{Name: "503 beyond 8 a second", Items: 2000, Limit: Bucket{Rate: 8, Burst: 8, Status: unavailable}}),
		sheds(Job{Name: "503 beyond 40 a second", Items: 4000, Limit: Bucket{Rate: 40, Burst: 10, Status: unavailable}}),
	}
}

// Nearby are servers that answer in a millisecond, and refuse what is beyond a high
// rate with a bare 503, as nginx does. The workers can outrun them many times over.
func Nearby() (all []Job) {
	for _, b := range []Bucket{{Rate: 100, Burst: 10}, {Rate: 200, Burst: 200}, {Rate: 500, Burst: 5}, {Rate: 1000, Burst: 100}} {
		all = append(all, nearby(b))
	}
	return all
}

func nearby(b Bucket) Job {
	b.Status = http.StatusServiceUnavailable
	return Job{
		Name:  fmt.Sprintf("503 beyond %v a second or %v together, 1 ms", b.Rate, b.Burst),
		Items: 20000, Workers: 256, Answer: time.Millisecond, Limit: b, MaxTime: 1.2, MaxRefused: 8,
	}
}

// Roomy are servers with no limit. Their MaxTime is against the same job with no Limiter.
func Roomy() []Job {
	all := []Job{
		{Name: "steady", MaxTime: 1.1},
		{Name: "answers take from 40 ms to 50s", MaxTime: 1.15, Spread: true},
		{Name: "three times slower", MaxTime: 1.2, Incident: Incident{Kind: Slower, Times: 3, Lasts: time.Hour}},
		{Name: "4% fail at random", MaxTime: 1.25, Oddities: Oddities{Stray: 0.04, Status: http.StatusServiceUnavailable}},
		{Name: "down for 4s", MaxTime: 1.3, Incident: Incident{Kind: AllUnavailable, Lasts: 4 * second}},
	}
	for i := range all {
		j := &all[i]
		j.Items, j.Workers, j.Answer, j.Curt, j.Limit = 20000, 200, 300*time.Millisecond, true, Unlimited{}
	}
	return all
}

// Hard are the servers that a Limiter does worst against. They have no targets.
func Hard() []Job {
	return []Job{
		{Name: "A window that says nothing", Items: 3000, Workers: 50, Limit: Window{Size: 300, Period: minute, Dialect: Silent}},
		{Name: "A window of one second", Items: 3000, Workers: 50, Limit: Window{Size: 100, Period: second, Dialect: IETF}},
		{Name: "No limit, 5% refused at random", Items: 3000, Workers: 50, Limit: Unlimited{Stray: 0.05}},
		nearby(Bucket{Rate: 100, Burst: 1}),
		{Name: "Five clients, a quota of 50", Items: 3000, Workers: 100, Clients: 5, Limit: Window{Size: 50, Period: 10 * second, Dialect: IETF}},
	}
}

// SuitsAllAtOnce reports whether j's targets hold for [Job.AllAtOnce] too. With
// no limit the job is one round of answers, of which the ideal knows only the mean.
func (j Job) SuitsAllAtOnce() bool { return j.Limit != Unlimited{} }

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
			add(hinted, 5000, Window{Size: size, Period: period, Dialect: RetryAfter, Grace: grace}, 10, 100, atOnce)
		}
	}
	for _, dialect := range []Dialect{Silent, RetryAfter} {
		for _, rate := range []float64{2, 5, 20, 100} {
			for _, burst := range []float64{max(rate/4, 3), rate, 5 * rate} {
				add(bucket, 5000+50*int(rate), Bucket{Rate: rate, Burst: burst, Dialect: dialect}, 10, 100, atOnce)
			}
		}
		for _, rate := range []float64{2, 5, 10} {
			add(raised, 2000+1000*int(rate), Bucket{Rate: rate, Burst: 5, Dialect: dialect, RaisedAt: 2 * minute}, 25, 100, atOnce)
		}
		for _, rate := range []float64{1, 2, 4} {
			b := Bucket{Rate: rate, Burst: 5 * rate, Dialect: dialect}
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
