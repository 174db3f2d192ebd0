package jobs

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// A Dialect is how a server speaks of its limit.
type Dialect int

const (
	Silent     Dialect = iota // not at all
	RetryAfter                // only in the Retry-After of a refusal
	GitHub                    // X-RateLimit headers on every answer, by a clock that is off
	IETF                      // the RateLimit field on every answer, and Retry-After
)

func (d Dialect) String() string { return [...]string{"silent", "Retry-After", "GitHub", "IETF"}[d] }

// skew is how far a GitHub server's clock is ahead.
const skew = 7 * time.Minute

// report states a quota, and returns the wait that this asks for.
func (d Dialect) report(v visit, left int, reset time.Duration) time.Duration {
	switch d {
	case GitHub:
		now := v.now.Add(skew)
		end := now.Add(reset + time.Second - 1).Unix()
		v.header.Set("Date", now.UTC().Format(http.TimeFormat))
		v.header.Set("X-Ratelimit-Remaining", strconv.Itoa(left))
		v.header.Set("X-Ratelimit-Reset", strconv.FormatInt(end, 10))
		reset = time.Duration(end-now.Unix()) * time.Second
	case IETF:
		v.header.Set("Ratelimit", fmt.Sprintf(`"default";r=%d;t=%d`, left, seconds(reset)))
	default:
		return 0
	}
	if left > 0 {
		return 0
	}
	return time.Duration(seconds(reset)) * time.Second
}

// hint says when to come back, and returns the wait that this asks for.
func (d Dialect) hint(v visit, wait time.Duration) time.Duration {
	if d != RetryAfter && d != IETF {
		return 0
	}
	v.header.Set("Retry-After", strconv.Itoa(seconds(wait)))
	return time.Duration(seconds(wait)) * time.Second
}

// seconds rounds up, as servers do.
func seconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }
