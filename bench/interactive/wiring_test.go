package interactive

import (
	"testing"
	"time"

	"github.com/rebound/rebound/bench/internal/replicas"
)

// A comparison means nothing unless each contender does what it is there for.
func TestContendersAreWiredToWork(t *testing.T) {
	for _, c := range contenders {
		t.Run(c.name, func(t *testing.T) {
			play := func(s scenario) (during, after replicas.Result) {
				s.lasts = 10 * time.Second
				return s.play(t, c, 0)
			}
			want := func(what string, got, least, most float64) {
				t.Helper()
				if got < least || got > most {
					t.Errorf("%s: got %.4g, want %v to %v", what, got, least, most)
				}
			}

			during, after := play(firstIsBusy)
			want("success by failing over", during.Success(), 100, 100)
			want("percent back at the healed host", after.Percent(func(c replicas.Call) bool { return c.Host == 0 }), 50, 100)

			during, _ = play(flaky)
			want("success by retrying", during.Success(), 70+5, 100)

			during, _ = play(onlyIsMute)
			want("the slowest call, in limits", during.Latency(100).Seconds()/limit.Seconds(), 0.5, 1)
			if c.name != "hedgedhttp" {
				want("the median call behind an open breaker, in seconds", during.Latency(50).Seconds(), 0, hedgeAfter.Seconds())
			}

			if c.name != "gobreaker" {
				during, _ = play(fewAreSlow)
				want("percent too slow for a hedge", during.Percent(func(c replicas.Call) bool { return c.Took > 100*ms }), 0, 1)
			}
		})
	}
}
