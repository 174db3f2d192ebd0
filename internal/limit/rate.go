package limit

import (
	"time"

	"github.com/rebound/rebound/internal/span"
)

// A rate is the user's Rate and Burst. Its zero value holds nothing.
type rate struct {
	every time.Duration
	ahead time.Duration // how far a burst may run ahead of even spacing
	next  instant       // when a request may go
}

func newRate(perSecond float64, burst int) rate {
	if perSecond == 0 {
		return rate{}
	}
	every := interval(perSecond)
	return rate{every: every, ahead: span.Scale(every, float64(max(burst, 1)-1))}
}

func interval(perSecond float64) time.Duration { return span.Scale(time.Second, 1/perSecond) }

func (r *rate) send(now instant) { r.next = max(r.next, now.add(-r.ahead)).add(r.every) }
