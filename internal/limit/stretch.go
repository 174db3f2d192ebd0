package limit

import "time"

// A stretch counts the requests of some time, by what came of them.
type stretch struct {
	since             time.Time
	after             serial // the last request before it
	paused            time.Duration
	accepted, refused int
}

func (s *stretch) count(n serial, accepted bool) {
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
func (s *stretch) seconds(now time.Time) float64 {
	all := now.Sub(s.since)
	return (all - min(s.paused, all/8)).Seconds()
}

// A cut is a stretch that ended in refusals, and the rate that it shows. Its
// answers go on coming in after it has ended.
type cut struct {
	stretch
	last           serial
	length         float64 // in seconds
	floor, ceiling float64 // a zero ceiling marks a trial
}

// try ends a stretch in which requests went as they came.
func (s *stretch) try(now time.Time, last serial) cut {
	return cut{stretch: *s, last: last, length: max(s.seconds(now), 1), floor: slowestTrial}
}

// settle ends a stretch that was paced, at perSecond in the end.
func (s *stretch) settle(now time.Time, last serial, perSecond, floor float64) cut {
	length := max(s.seconds(now), float64(last-s.after)/perSecond) + benefit/perSecond
	return cut{*s, last, length, max(floor, slowest), shallowest * perSecond}
}

// rate is what got through, in requests a second. Those with no answer yet count
// if they were paced; of a burst, nearly all may be refused.
func (c *cut) rate() float64 {
	if c.ceiling == 0 {
		return max(shallowest*float64(c.accepted)/c.length, c.floor)
	}
	through := float64(c.last-c.after) - float64(c.refused) + benefit
	return max(min(through/c.length, c.ceiling), c.floor)
}
