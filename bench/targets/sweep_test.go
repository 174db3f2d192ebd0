package targets

import (
	"flag"
	"slices"
	"testing"

	"github.com/rebound/rebound/bench/internal/jobs"
)

var firstSeed = flag.Uint64("sweep", 0, "the first of the sweep's 200 `seeds`")

func TestLimiterHoldsOnASweepOfServers(t *testing.T) {
	t.Parallel()
	const servers = 200
	held, times := 0, []float64(nil)
	for seed := *firstSeed; seed < *firstSeed+servers; seed++ {
		j := jobs.Draw(seed)
		r := runJob(t, j, limitedClient, seed)
		g := r.Grade(runJob(t, j.WithoutLimit(), plainClient, seed).Took)
		switch times = append(times, g.Time); {
		case g.Holds():
			held++
		case g.Safe():
			t.Logf("%s\n%+v in %v", j.Name, g, r.Took)
		default:
			t.Errorf("%s\n%+v in %v", j.Name, g, r.Took)
		}
	}
	slices.Sort(times)
	t.Logf("%d of %d hold, and the median takes ×%.2f", held, servers, times[servers/2])
	between(t, "servers that hold", held, 196, servers)
}
