package hint

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rebound/rebound/internal/span"
)

// number reads plain decimal notation only: no sign, exponent, NaN or Inf.
func number(s string) (float64, bool) {
	if s == "" || strings.Trim(s, "0123456789.") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil || math.IsInf(n, 1)
}

// untilEpoch takes n for a Unix time, in seconds or milliseconds, if that lies
// within a year of now.
func untilEpoch(n float64, now time.Time) (time.Duration, bool) {
	const year = 366 * 24 * 3600
	if n <= year { // a server whose clock says 1970 still means a wait
		return 0, false
	}
	for _, seconds := range []float64{n, n / 1000} {
		if math.Abs(seconds-float64(now.Unix())) <= year {
			return untilMilli(seconds*1000, now), true
		}
	}
	return 0, false
}

func untilMilli(ms float64, now time.Time) time.Duration {
	const farFuture = 1e17 // fits an int64, and Sub saturates long before
	return max(time.UnixMilli(int64(math.Round(min(ms, farFuture)))).Sub(now), 0)
}

// timeSpan is a duration as .NET writes it.
var timeSpan = regexp.MustCompile(`^(\d+):(\d\d):(\d\d(?:\.\d+)?)$`)

// untilReset reads a quota's reset: seconds, a Unix time, a duration such as
// 6m0s or 00:06:00, or a date. A time of day gets the margin added.
func untilReset(s string, now time.Time, margin time.Duration) (time.Duration, bool) {
	now = now.Add(-margin)
	if n, ok := number(s); ok {
		switch d, near := untilEpoch(n, now); {
		case near:
			return d, true
		case n < 1e9:
			return span.Scale(time.Second, n), true
		case n < 1e12:
			n *= 1000
		}
		return untilMilli(n, now), true
	}
	if d, err := time.ParseDuration(timeSpan.ReplaceAllString(s, "${1}h${2}m${3}s")); err == nil {
		return d, d >= 0
	}
	at, ok := date(s)
	return max(at.Sub(now), 0), ok
}

// dateLayouts lack the weekday and its comma, which items has split off.
var dateLayouts = []string{
	"2 Jan 2006 15:04:05 -0700", "2 Jan 2006 15:04:05 -07:00", "2 Jan 2006 15:04:05",
	"2-Jan-06 15:04:05 -0700", "2-Jan-2006 15:04:05 -0700",
	time.ANSIC, "Mon Jan _2 15:04:05 -0700 2006", time.RFC3339, "2006-01-02T15:04:05-0700", "2006-01-02T15:04:05",
	time.DateTime, time.DateTime + " -0700", time.DateTime + " -0700 -0700", time.DateTime + "Z07:00",
}

// zones are the names that RFC 5322 gives a meaning. time.Parse would take any
// name for UTC, and so be hours off.
var zones = strings.NewReplacer(
	" GMT+", " +", " GMT-", " -", " GMT", " +0000", " UTC", " +0000", " UT", " +0000", " Z", " +0000",
	" EST", " -0500", " EDT", " -0400", " CST", " -0600", " CDT", " -0500",
	" MST", " -0700", " MDT", " -0600", " PST", " -0800", " PDT", " -0700",
)

func date(s string) (time.Time, bool) {
	if len(s) < len("2 Jan 2006 15:04:05") {
		return time.Time{}, false
	}
	s = zones.Replace(strings.ToUpper(s))
	for _, layout := range dateLayouts {
		if at, err := time.Parse(layout, s); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}
