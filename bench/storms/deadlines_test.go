package storms

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/bench/internal/storm"
)

// untuned are the libraries as they come.
var untuned = []contender{
	contenders[0],
	{"go-retryablehttp", func(base http.RoundTripper) http.RoundTripper {
		c := retryablehttp.NewClient()
		c.HTTPClient, c.Logger = &http.Client{Transport: base}, nil
		return &retryablehttp.RoundTripper{Client: c}
	}},
	{"failsafe-go", func(base http.RoundTripper) http.RoundTripper {
		return failsafehttp.NewRoundTripper(base, failsafehttp.NewRetryPolicyBuilder().Build())
	}},
}

func withPolicy(p rebound.Policy) contender {
	return contender{client: func(base http.RoundTripper) http.RoundTripper { return &rebound.Transport{Base: base, Policy: p} }}
}

func TestUntunedPeersDoRetry(t *testing.T) {
	for _, c := range untuned {
		if !play(t, storm.Scenario{Calls: 1, Server: storm.FailsEach(2)}, c, 1)[0].Calls[0].OK {
			t.Errorf("%s did not get over two failures", c.name)
		}
	}
}

func TestReportDeadlines(t *testing.T) {
	if *svgDir == "" {
		t.Skip("needs -svg")
	}
	printTable(t, untuned, storm.Deadlines())

	deadlines := []time.Duration{200 * time.Millisecond, time.Second, 3 * time.Second, 15 * time.Second}
	fmt.Print("\n| Capacity, clients | No retries | 200 ms | 1s | 3s | 15s | 15s, `BaseDelay` 1s |\n|---|---:|---:|---:|---:|---:|---:|\n")
	for _, capacity := range []float64{53, 64, 76} {
		for _, clients := range []int{1, 10} {
			show := func(timeout time.Duration, p rebound.Policy) {
				s := storm.Lasting(capacity, clients, timeout)
				fmt.Printf(" %s |", cell(s, storm.Median(play(t, s, withPolicy(p), runs))))
			}
			fmt.Printf("| %v, %d |", capacity, clients)
			show(0, rebound.Policy{MaxAttempts: 1})
			for _, d := range deadlines {
				show(d, rebound.Policy{})
			}
			show(15*time.Second, rebound.Policy{BaseDelay: time.Second})
			fmt.Println()
		}
	}
}
