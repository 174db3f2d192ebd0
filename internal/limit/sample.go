package limit

import "time"

// These keep the requests of one burst from passing for a high rate.
const (
	shortestSample = 100 * time.Millisecond
	firstSample    = time.Second
)

// A sample is the requests from one refusal to another. The server had nothing to
// spare at either end, so what it took in between is its rate.
type sample struct {
	first, last serial
	from, to    time.Time // when those two were sent
	refused     int
}

func (s *sample) add(r request) {
	if s.refused == 0 || r.number < s.first {
		s.first, s.from = r.number, r.sent
	}
	if r.number > s.last {
		s.last, s.to = r.number, r.sent
	}
	s.refused++
}

// over returns the rate, taking the sample to last at least so long. Requests with
// no answer yet count as accepted.
func (s *sample) over(least time.Duration) float64 {
	return float64(int(s.last-s.first)+1-s.refused) / max(s.to.Sub(s.from), least).Seconds()
}
