package jobs

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rebound/rebound/bench/internal/jobs"
)

var svgDir = flag.String("svg", "", "print the tables, and draw the picture into this `folder`")

func play(t *testing.T, j jobs.Job, c contender, runs int) []jobs.Result {
	results := make([]jobs.Result, runs)
	for i := range results {
		synctest.Test(t, func(*testing.T) { results[i] = j.Run(c.client, uint64(i)) })
	}
	return results
}

func TestVariations(t *testing.T) {
	for _, j := range jobs.Variations() {
		t.Run(j.Name, func(t *testing.T) {
			t.Parallel()
			score := jobs.Mean(play(t, j, contenders[0], 2)...)
			if t.Log(score); !score.Meets(j) {
				t.Errorf("want at most time ×%v and %v%% refused, with no loss or ban", j.MaxTime, j.MaxRefused)
			}
		})
	}
}

// Each key's Rate matters for an hour, so none is forgotten before it has to be.
func TestMemoryIsBoundedOverAMillionKeys(t *testing.T) {
	client := withLimiter(jobs.Job{Rate: 1.0 / 3600}, roundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
	}))
	liveAfter := func(from, to int) int64 {
		for i := from; i < to; i++ {
			resp, err := client.RoundTrip(&http.Request{URL: &url.URL{Scheme: "http", Host: strconv.Itoa(i) + ".test"}})
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
		}
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		runtime.KeepAlive(client)
		return int64(m.HeapAlloc)
	}
	none, few, million := liveAfter(0, 0), liveAfter(0, 100_000), liveAfter(100_000, 1_000_000)
	if t.Logf("%d bytes after 100,000 keys, and %d after a million", few-none, million-none); million-few > 8<<20 || million-none > 100<<20 {
		t.Error("memory grows with the keys")
	}
}

// A comparison means nothing if a peer is wired up to retry less.
func TestContendersMakeTheSameAttempts(t *testing.T) {
	for _, c := range slices.Concat(contenders, adaptive) {
		r := play(t, jobs.Job{Items: 1, Limit: jobs.Unlimited{Stray: 1}}, c, 1)[0]
		if len(r.Refused) != attempts {
			t.Errorf("%s made %d attempts, want %d", c.name, len(r.Refused), attempts)
		}
	}
}

func TestReportTables(t *testing.T) {
	if *svgDir == "" {
		t.Skip("needs -svg")
	}
	printTable(t, jobs.Targets(), contenders)
	printTable(t, jobs.Hard(), contenders)
	printTable(t, append(jobs.Capacities(), jobs.Nearby()...), adaptive)
}

func printHead(first string, cs []contender) {
	fmt.Printf("\n| %s |", first)
	for _, c := range cs {
		fmt.Printf(" %s |", c.name)
	}
	fmt.Printf("\n|---|%s\n", strings.Repeat("---:|", len(cs)))
}

func printTable(t *testing.T, table []jobs.Job, cs []contender) {
	printHead("Server", cs)
	for _, j := range table {
		fmt.Printf("| %s |", j.Name)
		for _, c := range cs {
			runs := play(t, j, c, 3)
			fmt.Printf(" %s |", cell(jobs.Mean(runs...), runs[0]))
		}
		fmt.Println()
	}
}

func TestReportSweep(t *testing.T) {
	if *svgDir == "" {
		t.Skip("needs -svg")
	}
	const first, servers = 2_000_000, 200 // seeds that no rule was chosen on
	grades := make([][]jobs.Grade, len(adaptive))
	for seed := range uint64(servers) {
		j := jobs.Draw(first + seed)
		unlimited := play(t, j.WithoutLimit(), contender{client: retriesAlone}, 1)[0].Took
		for i, c := range adaptive {
			grades[i] = append(grades[i], play(t, j, c, 1)[0].Grade(unlimited))
		}
	}
	printHead("Of 200 servers", adaptive)
	row := func(name string, counts func(jobs.Grade) bool) {
		fmt.Printf("| %s |", name)
		for _, all := range grades {
			fmt.Printf(" %d |", len(all)-len(slices.DeleteFunc(slices.Clone(all), counts)))
		}
		fmt.Println()
	}
	row("the job holds", jobs.Grade.Holds)
	row("it loses items, or is banned", func(g jobs.Grade) bool { return !g.Safe() })
	fmt.Print("| it holds, in a tenth less time than rebound |")
	for _, all := range grades {
		quicker := 0
		for i, g := range all {
			if g.Holds() && g.Time < 0.9*grades[0][i].Time {
				quicker++
			}
		}
		fmt.Printf(" %d |", quicker)
	}
	fmt.Print("\n| the median time |")
	for _, all := range grades {
		slices.SortFunc(all, func(a, b jobs.Grade) int { return cmp.Compare(a.Time, b.Time) })
		fmt.Printf(" ×%.2f |", all[servers/2].Time)
	}
	fmt.Println()
}

// cell leaves out the time of a job that was not finished. For a pool, which
// refuses nothing, it has one run's median wait in the queue.
func cell(s jobs.Score, run jobs.Result) string {
	switch _, queues := run.Job.Limit.(jobs.Pool); {
	case s.Banned:
		return "**banned**"
	case s.Lost > 0:
		return fmt.Sprintf("**%g%% lost**", math.Ceil(10*s.Lost)/10)
	case queues:
		return fmt.Sprintf("×%.2f, %.1fs", s.Time, run.MedianQueued().Seconds())
	}
	return fmt.Sprintf("×%.2f, %.1f%%", s.Time, s.Refused)
}

func TestReportPicture(t *testing.T) {
	if *svgDir == "" {
		t.Skip("needs -svg")
	}
	targets := jobs.Targets()
	results := make([][]jobs.Result, len(columns))
	for i, col := range columns {
		j := targets[slices.IndexFunc(targets, func(j jobs.Job) bool { return j.Name == col.job })]
		for _, c := range contenders {
			results[i] = append(results[i], play(t, j, c, 1)...)
		}
	}
	if err := savePicture(*svgDir, results); err != nil {
		t.Fatal(err)
	}
}
