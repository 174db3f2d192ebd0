// Package hint reads what a response's headers say about when to come back,
// and about how many more requests are welcome.
package hint

import (
	"net/http"
	"strings"
	"time"

	"github.com/rebound/rebound/internal/span"
)

// maxRead is how much of one header is read, over all its lines.
const maxRead = 1 << 10

// Wait returns how long h asks the client to wait.
func Wait(h http.Header, now time.Time) (time.Duration, bool) {
	if d, ok := Stated(h, now); ok {
		return d, true
	}
	return spent(read(append(rateLimits(h), paired(h, isCap)...), h, now, 0))
}

// Stated returns the wait that h asks for outright, and not by a quota's reset.
func Stated(h http.Header, now time.Time) (time.Duration, bool) {
	for _, name := range []string{"Retry-After-Ms", "X-Ms-Retry-After-Ms", "X-Amz-Retry-After"} {
		for _, item := range items(h, name) {
			if n, ok := number(item); ok {
				return span.Scale(time.Millisecond, n), true
			}
		}
	}
	return retryAfter(h, now)
}

func retryAfter(h http.Header, now time.Time) (time.Duration, bool) {
	values := items(h, "Retry-After")
	if len(values) > 0 {
		now = serverTime(h, now)
	}
	for _, item := range values {
		if n, ok := number(item); ok {
			if d, ok := untilEpoch(n, now); ok {
				return d, true
			}
			return span.Scale(time.Second, n), true
		}
		if at, ok := date(item); ok {
			return max(at.Sub(now), 0), true
		}
	}
	return 0, false
}

// Cached reports whether h is of a cache's copy, whose quotas are out of date.
func Cached(h http.Header) bool {
	age, _ := number(start(h, "Age"))
	return age > 0 || start(h, "X-From-Cache") == "1" // as httpcache marks its own
}

// serverTime returns the time that h's absolute times count from, so that the
// two clocks need not agree.
func serverTime(h http.Header, now time.Time) time.Time {
	if values := items(h, "Date"); len(values) > 0 {
		if at, ok := date(values[len(values)-1]); ok {
			return at
		}
	}
	return now
}

// start returns the start of a header, with its lines joined. It ends at a
// comma where it can, so that no value is cut into another.
func start(h http.Header, name string) string {
	var text string
	for i, line := range h[name] {
		if i > 0 {
			text += ","
		}
		if text += line[:min(len(line), maxRead+1)]; len(text) > maxRead {
			if comma := strings.LastIndexByte(text[:maxRead], ','); comma >= 0 {
				return text[:comma]
			}
			return text[:maxRead]
		}
	}
	return text
}

// items returns a header's values, whether repeated or joined by commas. A
// date's weekday becomes an item of its own, which nothing can read.
func items(h http.Header, name string) []string {
	text := start(h, name)
	if text == "" {
		return nil
	}
	all := strings.Split(text, ",")
	for i := range all {
		all[i] = strings.TrimSpace(all[i])
	}
	return all
}
