package hint

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// maxPairs bounds how many -Remaining headers of one answer are read.
const maxPairs = 16

// azureQueries counts the requests that Azure Resource Graph will still take.
const azureQueries = "X-Ms-User-Quota-Remaining"

// A Quota is one of a server's rate limits, as an answer reports it.
type Quota struct {
	Remaining float64
	Reset     time.Duration // from now
	Requests  bool          // it counts requests, and not tokens or bytes
}

// spent returns the time until every spent quota has been reset.
func spent(quotas []Quota) (wait time.Duration, found bool) {
	for _, q := range quotas {
		if q.Remaining == 0 {
			wait, found = max(wait, q.Reset), true
		}
	}
	return wait, found
}

// Quotas returns the rate limits of which h gives both the rest and the reset.
// It leaves out caps, which must not hold a host's other requests. A reset that is
// a time of day gets a margin, since servers still refuse during that second.
func Quotas(h http.Header, now time.Time) []Quota {
	return read(rateLimits(h), h, now, time.Second)
}

func rateLimits(h http.Header) []writtenQuota {
	return append(structured(h), paired(h, isRateLimit)...)
}

// QuotaName returns what tells the quotas of h from the server's others: their
// names or, failing that, their size.
func QuotaName(h http.Header) string {
	name := start(h, "X-Ratelimit-Resource") + start(h, "X-Ratelimit-Bucket")
	for _, item := range items(h, "Ratelimit") {
		if policy := policyName(item); !strings.Contains(policy, "=") {
			name += policy + ","
		}
	}
	return cmp.Or(name, start(h, "X-Ratelimit-Limit"), start(h, "X-Rate-Limit-Limit"), start(h, "Ratelimit-Limit"))
}

func isRateLimit(name string) bool {
	return strings.Contains(name, "Ratelimit") || strings.Contains(name, "Rate-Limit") || name == azureQueries
}

// isCap reports any other limit. It may count only one kind of request, as X's
// x-user-limit-24hour does posts, so it is a hint only to the request that met it.
func isCap(name string) bool {
	return !isRateLimit(name) && (strings.Contains(name, "Limit") || strings.Contains(name, "Quota"))
}

func read(written []writtenQuota, h http.Header, now time.Time, margin time.Duration) []Quota {
	if len(written) == 0 {
		return nil
	}
	now = serverTime(h, now)
	var quotas []Quota
	for _, w := range written {
		remaining, known := number(w.remaining)
		if reset, ok := untilReset(w.reset, now, margin); ok && known {
			quotas = append(quotas, Quota{remaining, reset, w.requests})
		}
	}
	return quotas
}

// A writtenQuota is a Quota in the server's words.
type writtenQuota struct {
	remaining, reset string
	requests         bool
}

// paired reads each wanted Remaining header, and the one that has Reset
// in that word's place: X-RateLimit-Remaining, x-ratelimit-remaining-tokens,
// anthropic-ratelimit-requests-remaining and the like.
func paired(h http.Header, wanted func(name string) bool) []writtenQuota {
	const maxName = 100
	var quotas []writtenQuota
	pairs := 0
	for name := range h {
		if len(name) > maxName || !strings.Contains(name, "-Remaining") || !wanted(name) {
			continue
		}
		_, unit, _ := strings.Cut(strings.Replace(name, "Rate-Limit", "Ratelimit", 1), "Ratelimit")
		requests := unit == "-Remaining" || strings.Contains(unit, "Request") || name == azureQueries
		resetName := strings.Replace(name, "-Remaining", "-Reset", 1)
		remaining, resets := items(h, name), items(h, resetName+"-After") // which no clock can skew
		if resets == nil {
			resets = items(h, resetName+"s-After")
		}
		if resets == nil {
			resets = slices.DeleteFunc(items(h, resetName), weekday)
		}
		// A server with several limits lists them in the same order in both.
		for i := range min(len(remaining), len(resets)) {
			quotas = append(quotas, writtenQuota{remaining[i], resets[i], requests})
		}
		if pairs++; pairs == maxPairs {
			break
		}
	}
	return quotas
}

func weekday(item string) bool {
	_, err := time.Parse("Mon", item)
	return err == nil
}

// member matches one member of a structured list, whose strings may hold commas.
var member = regexp.MustCompile(`\s*("(?:[^"\\]|\\.)*")?((?:"(?:[^"\\]|\\.)*"|[^,"])+)`)

// structured reads the RateLimit header in its drafted forms:
// `"burst";r=0;t=5, "day";r=9;t=600`, `burst;a=0;w=5` and `limit=10, remaining=0, reset=5`.
func structured(h http.Header) []writtenQuota {
	text := start(h, "Ratelimit")
	if text == "" {
		return nil
	}
	var quotas []writtenQuota
	dictionary := writtenQuota{requests: true}
	for _, m := range member.FindAllStringSubmatch(text, -1) {
		name, params := m[1], m[2]
		requests := countsRequests(h, policyName(name+params))
		quotas = append(quotas,
			writtenQuota{param(params, "r"), param(params, "t"), requests},
			writtenQuota{param(params, "a"), param(params, "w"), requests})
		dictionary.remaining += param(params, "remaining")
		dictionary.reset += param(params, "reset")
	}
	return append(quotas, dictionary)
}

// countsRequests looks up the unit of a named quota in RateLimit-Policy.
func countsRequests(h http.Header, name string) bool {
	for _, policy := range items(h, "Ratelimit-Policy") {
		if unit := param(policy, "qu"); unit != "" && policyName(policy) == name {
			return strings.Trim(unit, `"`) == "requests"
		}
	}
	return true
}

// policyName returns the name that a member begins with, in quotes or not.
func policyName(member string) string {
	name, _, _ := strings.Cut(member, ";")
	return strings.Trim(name, `" `)
}

func param(params, key string) string {
	for p := range strings.SplitSeq(params, ";") {
		if k, value, ok := strings.Cut(strings.TrimSpace(p), "="); ok && k == key {
			return value
		}
	}
	return ""
}
