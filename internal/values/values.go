// Package values reads the values of a retry policy as people write them. Its
// errors quote the text, and leave it to the caller to name the setting.
package values

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rebound/rebound/internal/safety"
)

// noLimit is rebound.NoLimit, which this package cannot import.
const noLimit time.Duration = math.MaxInt64

// IsNone reports the word that lifts a limit.
func IsNone(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "none") }

// Attempts reads a count from 1. None is math.MaxInt.
func Attempts(text string) (int, error) {
	if IsNone(text) {
		return math.MaxInt, nil
	}
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a whole number from 1, or none", text)
	}
	return n, nil
}

// Duration reads Go's notation, or plain seconds.
func Duration(text string) (time.Duration, error) {
	spelled := strings.TrimSpace(text)
	if strings.Trim(spelled, "0123456789.") == "" {
		spelled += "s"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 1m30s, 250ms or 0.5", text)
	}
	return d, nil
}

// Delay turns 0 into the shortest wait, since a Policy takes it for unset.
func Delay(text string) (time.Duration, error) {
	d, err := Duration(text)
	return max(d, time.Nanosecond), err
}

// MaxDelay reads a Delay. None is math.MaxInt64.
func MaxDelay(text string) (time.Duration, error) {
	if IsNone(text) {
		return noLimit, nil
	}
	return Delay(text)
}

// Limit reads a timeout of 1ms or more. None is math.MaxInt64.
func Limit(text string) (time.Duration, error) {
	if IsNone(text) {
		return noLimit, nil
	}
	d, err := Duration(text)
	if err == nil && d < time.Millisecond {
		err = fmt.Errorf("%q is less than 1ms; none lifts the limit", text)
	}
	return d, err
}

// Schedule reads a list of durations such as 1s,5s,1m.
func Schedule(text string) ([]time.Duration, error) {
	var schedule []time.Duration
	for entry := range strings.SplitSeq(text, ",") {
		d, err := Duration(entry)
		if err != nil {
			return nil, err
		}
		schedule = append(schedule, d)
	}
	return schedule, nil
}

func factor(text string) (f float64, ok bool) {
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return f, err == nil && f >= 0 && !math.IsInf(f, 0)
}

// Multiplier reads a number from 1.
func Multiplier(text string) (float64, error) {
	m, ok := factor(text)
	if !ok || m < 1 {
		return 0, fmt.Errorf("%q is not a number from 1", text)
	}
	return m, nil
}

// Jitter reads two factors such as 0.8,1.2. None is 1,1.
func Jitter(text string) (low, high float64, err error) {
	if IsNone(text) {
		return 1, 1, nil
	}
	first, second, _ := strings.Cut(text, ",")
	low, lowOK := factor(first)
	high, highOK := factor(second)
	if !lowOK || !highOK || low > high || high == 0 {
		return 0, 0, fmt.Errorf("%q is not two rising factors such as 0.8,1.2, or none", text)
	}
	return low, high, nil
}

// Codes spells out a list such as 1,64-78.
func Codes(text string, least, most int) ([]int, error) {
	var codes []int
	for entry := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(entry, "-")
		if !isRange {
			last = first
		}
		from, fromErr := strconv.Atoi(strings.TrimSpace(first))
		to, toErr := strconv.Atoi(strings.TrimSpace(last))
		if fromErr != nil || toErr != nil || from < least || from > to || to > most {
			return nil, fmt.Errorf("%q is not a code or a range of codes within %d-%d", entry, least, most)
		}
		for code := from; code <= to; code++ {
			codes = append(codes, code)
		}
	}
	return codes, nil
}

// Statuses reads the Codes of HTTP statuses that may be retried.
func Statuses(text string) ([]int, error) {
	statuses, err := Codes(text, 100, 599)
	for _, status := range statuses {
		if safety.NeverRetried(status) {
			return nil, fmt.Errorf("%d is never retried", status)
		}
	}
	return statuses, err
}
