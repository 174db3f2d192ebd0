package limit

import (
	"time"

	"github.com/rebound/rebound/internal/span"
)

// An instant is a time as a plain number, since each request compares dozens. Zero
// is a century ago, which is before even the clock of testing/synctest.
type instant time.Duration

const (
	atStart = instant(100 * 365 * 24 * time.Hour)
	never   = instant(span.Forever)
)

var start = time.Now()

func clock() instant                { return atStart.add(time.Since(start)) }
func instantOf(t time.Time) instant { return atStart.add(t.Sub(start)) }

func (t instant) add(d time.Duration) instant { return instant(span.Add(time.Duration(t), d)) }
func (t instant) sub(u instant) time.Duration { return time.Duration(t - u) }
