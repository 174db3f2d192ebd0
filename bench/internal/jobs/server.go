package jobs

import (
	"math"
	"math/rand/v2"
	"net/http"
	"path"
	"strconv"
	"sync"
	"time"
)

// statusBanned is one that no client retries, and no Limit otherwise gives.
const statusBanned = http.StatusUnauthorized

// server is the base transport of every client in a run.
type server struct {
	job   Job
	start time.Time

	mu         sync.Mutex
	rng        *rand.Rand
	judge      func(visit) ruling
	visits     int
	incident   time.Time // when it began
	askedUntil time.Time
	doomed     map[int]bool
	result     Result
}

func newServer(j Job, seed uint64) *server {
	s := &server{job: j, start: time.Now(), rng: rand.New(rand.NewPCG(seed, 0)), doomed: map[int]bool{}}
	s.judge = j.Limit.judge(s.start, s.rng)
	return s
}

// RoundTrip takes a varying time both ways, so that requests overtake each
// other, and so do answers.
func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	item, _ := strconv.Atoi(path.Base(req.URL.Path))
	first := time.Since(s.start) == 0
	s.mu.Lock()
	way := s.about(s.job.travel())
	s.mu.Unlock()
	time.Sleep(way)

	resp := &http.Response{Header: http.Header{}, Body: http.NoBody, Request: req}
	var takes time.Duration
	resp.StatusCode, takes = s.serve(item, resp.Header, first)
	answered := time.NewTimer(takes)
	defer answered.Stop()
	select {
	case <-answered.C:
		return resp, nil
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

// about draws from half of d to one and a half times it.
func (s *server) about(d time.Duration) time.Duration {
	return d/2 + time.Duration(s.rng.Int64N(int64(d)))
}

// serve returns a request's status, and the time until that reaches the client.
func (s *server) serve(item int, h http.Header, first bool) (int, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visits++
	v := visit{now: time.Now(), work: s.about(s.job.answer() - s.job.travel()), header: h}
	if s.job.Spread {
		v.work = duration(0.04 * math.Pow(50/0.04, s.rng.Float64()))
	}
	if s.happening(v.now) == Slower {
		v.work *= time.Duration(s.job.Incident.Times)
	}
	r := s.rule(item, &v)
	s.count(r, v.now, first)
	if s.job.Curt && r.status != http.StatusOK {
		v.work = s.about(s.job.travel())
	}
	return r.status, r.queued + v.work
}

func (s *server) happening(now time.Time) IncidentKind {
	if s.incident.IsZero() && len(s.result.Accepted) >= s.job.Items/3 {
		s.incident = now
	}
	if in := s.job.Incident; !s.incident.IsZero() && (in.Kind == Lifted || now.Sub(s.incident) < in.Lasts) {
		return in.Kind
	}
	return NoIncident
}

func (s *server) rule(item int, v *visit) ruling {
	odd, incident := s.job.Oddities, s.happening(v.now)
	r := ruling{status: http.StatusTooManyRequests}
	switch {
	case odd.cached(item):
		v.header.Set("Age", "7200")
		GitHub.report(visit{now: v.now.Add(-2 * time.Hour), header: v.header}, 0, time.Hour)
		v.work = s.about(s.job.travel())
		return accepted
	case incident == AllRefused, incident == HalfRefused && s.visits%2 == 0:
		s.doomed[item] = true
	case incident == AllUnavailable:
		s.doomed[item], r.status = true, http.StatusServiceUnavailable
	case incident == LongHint:
		s.doomed[item], r.asks = true, RetryAfter.hint(*v, s.job.Incident.Lasts-v.now.Sub(s.incident))
	case odd.poisoned(item), odd.Stray > 0 && s.rng.Float64() < odd.Stray:
		s.doomed[item] = s.doomed[item] || odd.poisoned(item)
		r = ruling{status: refusal(odd.Status), asks: odd.Dialect.hint(*v, time.Second)}
	case incident == Lifted || !s.job.Routes.limited(item):
		return accepted
	default:
		return s.judge(*v)
	}
	return r
}

func (s *server) count(r ruling, now time.Time, first bool) {
	res, at := &s.result, now.Sub(s.start)
	if until := now.Add(r.asks); until.After(s.askedUntil) {
		res.Asked, s.askedUntil = res.Asked+min(r.asks, until.Sub(s.askedUntil)), until
	}
	if r.status == http.StatusOK {
		res.Accepted, res.Queued = append(res.Accepted, at), append(res.Queued, r.queued)
		return
	}
	res.Refused = append(res.Refused, at)
	res.Banned = res.Banned || r.status == statusBanned
	if first {
		res.FirstBurst++
	}
}

func (s *server) lose(item int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.result.Lost++; s.doomed[item] {
		s.result.Doomed++
	}
}
