package limit

import (
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/hint"
)

// A Verdict is what an attempt shows of its server's limits.
type Verdict uint8

// The verdicts.
const (
	Nothing  Verdict = iota // it shows nothing, though the server may have counted it
	Unsent                  // it never reached the server
	Accepted                // the server took it
	Refused                 // the server turned it away for now
	Failed                  // it timed out, or a gateway gave up on it
)

// An Answer is what came of an attempt.
type Answer struct {
	Verdict Verdict
	Header  http.Header   // nil if there is none to believe
	After   time.Duration // the wait that it asks for
}

// A report is an Answer, with what its headers say.
type report struct {
	Answer
	quotas    []hint.Quota
	quotaName string
	spent     bool          // nothing remains of a quota
	pause     time.Duration // After, unless that only repeats a spent quota's reset
}

func newReport(now time.Time, a Answer) report {
	r := report{Answer: a, quotas: hint.Quotas(a.Header, now), pause: a.After}
	if len(r.quotas) > 0 {
		r.quotaName = hint.QuotaName(a.Header)
	}
	for _, q := range r.quotas {
		if q.Remaining > 0 || q.Reset == 0 {
			continue
		}
		r.spent = true
		if _, stated := hint.Stated(a.Header, now); !stated && a.After <= q.Reset {
			r.pause = 0
		}
	}
	return r
}
