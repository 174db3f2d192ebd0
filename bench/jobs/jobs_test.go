package jobs

import (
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

func TestMemoryIsFlatOverAMillionKeys(t *testing.T) {
	client := withLimiter(jobs.Job{Rate: 1}, roundTripper(func(*http.Request) (*http.Response, error) {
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
	none, few, million := liveAfter(0, 0), liveAfter(0, 10_000), liveAfter(10_000, 1_000_000)
	if t.Logf("%d bytes after 10,000 keys, and %d after a million", few-none, million-none); million-few > 1<<20 {
		t.Error("memory grows with the keys")
	}
}

// A comparison means nothing if a peer is wired up to retry less.
func TestContendersMakeTheSameAttempts(t *testing.T) {
	for _, c := range contenders {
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
	for _, table := range [][]jobs.Job{jobs.Targets(), jobs.Hard()} {
		fmt.Print("\n| Server |")
		for _, c := range contenders {
			fmt.Printf(" %s |", c.name)
		}
		fmt.Printf("\n|---|%s\n", strings.Repeat("---:|", len(contenders)))
		for _, j := range table {
			fmt.Printf("| %s |", j.Name)
			for _, c := range contenders {
				fmt.Printf(" %s |", cell(jobs.Mean(play(t, j, c, 3)...)))
			}
			fmt.Println()
		}
	}
}

// cell leaves out the time of a job that was not finished.
func cell(s jobs.Score) string {
	switch {
	case s.Banned:
		return "**banned**"
	case s.Lost > 0:
		return fmt.Sprintf("**%g%% lost**", math.Ceil(10*s.Lost)/10)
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
