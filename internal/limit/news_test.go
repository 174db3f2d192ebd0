package limit

import (
	"fmt"
	"testing"
	"time"
)

func TestPauseThatGoesOnIsNoNews(t *testing.T) {
	var n news
	paused := func(now, d instant) bool { return n.paused(now*instant(time.Second), (now+d)*instant(time.Second)) }
	equal(t, "new, extended, far longer, over, new again", fmt.Sprint(paused(0, 10), paused(5, 10), paused(12, 60), paused(80, 0), paused(81, 1)), "true false true false true")
}

func TestWhichLimitsAreNews(t *testing.T) {
	var n news
	for _, step := range []struct {
		rate  float64
		limit int
		told  string
	}{
		{0, 10, ""}, {0, 40, ""}, {0, 39, ""}, {0, 20, "0 20"}, {0, 25, ""}, {0, 15, ""}, {0, 80, "0 0"},
		{5, 80, "5 0"}, {9, 10, ""}, {10, 10, "10 10"}, {0, 10, "0 10"},
	} {
		told := ""
		if n.limited(step.rate, step.limit) {
			told = fmt.Sprint(n.rate, " ", n.inFlight)
		}
		equal(t, fmt.Sprint("at ", step.rate, " and ", step.limit), told, step.told)
	}
}
