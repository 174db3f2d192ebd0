package limit

import "time"

// A sample counts the requests of some time, by what came of them.
type sample struct {
	since             time.Time
	after             serial // the last request before it
	paused            time.Duration
	accepted, refused int
}

func (s *sample) count(n serial, accepted bool) {
	switch {
	case n <= s.after:
	case accepted:
		s.accepted++
	default:
		s.refused++
	}
}

// seconds leaves out pauses, in which a small bucket overflows. A large one goes
// on filling, so they may add only a little to the rate.
func (s *sample) seconds(now time.Time) float64 {
	all := now.Sub(s.since)
	return (all - min(s.paused, all/8)).Seconds()
}

// An estimate is a sample that ended in refusals, and the rate that it shows. Its
// answers go on coming in after it has ended.
type estimate struct {
	sample
	last           serial
	length         float64 // in seconds
	floor, ceiling float64 // a zero ceiling marks a trial
}

// try ends a sample in which requests went as they came.
func (s *sample) try(now time.Time, last serial) estimate {
	return estimate{sample: *s, last: last, length: max(s.seconds(now), 1), floor: slowestTrial}
}

// settle ends a sample that was paced, at perSecond in the end.
func (s *sample) settle(now time.Time, last serial, perSecond, floor float64) estimate {
	length := max(s.seconds(now), float64(last-s.after)/perSecond) + benefit/perSecond
	return estimate{*s, last, length, max(floor, slowest), shallowest * perSecond}
}

// rate is what got through, in requests a second. Those with no answer yet count
// if they were paced; of a burst, nearly all may be refused.
func (e *estimate) rate() float64 {
	if e.ceiling == 0 {
		return max(shallowest*float64(e.accepted)/e.length, e.floor)
	}
	through := float64(e.last-e.after) - float64(e.refused) + benefit
	return max(min(through/e.length, e.ceiling), e.floor)
}
