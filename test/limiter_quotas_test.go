package test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

// gitHub takes so many requests an hour, and answers 403 to the rest. It does so
// through the whole second of its reset.
func gitHub(quota int) step {
	var mu sync.Mutex
	var left int
	var reset int64
	return slowly(100*ms, func(req *http.Request) (*http.Response, error) {
		mu.Lock()
		defer mu.Unlock()
		now, status := time.Now(), 200
		if now.Unix() > reset {
			left, reset = quota, now.Unix()+3600
		}
		if left--; left < 0 {
			status = 403
		}
		return answer(status, append(remaining(strconv.Itoa(max(left, 0)), fmt.Sprint(reset)), "Date", now.UTC().Format(http.TimeFormat))...)(req)
	})
}

func TestQuotaThatRefusesWith403LosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost, took := job(t, limited(gitHub(60), new(rebound.Limiter)), 400, 400)
		equal(t, "lost", lost, 0)
		between(t, "time", took, 6*time.Hour, 6*time.Hour+time.Minute)
	})
}

func TestQuotaHoldsOnlyTheRoutesThatReportIt(t *testing.T) {
	for name, c := range map[string]struct{ login, others []string }{
		"four remain":       {login: remaining("4", "3600")},
		"none remains":      {login: remaining("0", "3600")},
		"named quotas":      {append(remaining("0", "3600"), "X-RateLimit-Resource", "login"), append(remaining("99", "3600"), "X-RateLimit-Resource", "core")},
		"named by the IETF": {[]string{"RateLimit", `"login";r=0;t=3600`}, []string{"RateLimit", `"core";r=99;t=3600`}},
		"of two sizes":      {append(remaining("0", "3600"), "X-RateLimit-Limit", "5"), append(remaining("99", "3600"), "X-RateLimit-Limit", "100")},
	} {
		bubble(t, name, func(t *testing.T) {
			r := limited(slowly(sec, func(req *http.Request) (*http.Response, error) {
				if strings.HasSuffix(req.URL.Path, "/login") {
					return answer(200, c.login...)(req)
				}
				return answer(200, c.others...)(req)
			}), new(rebound.Limiter))
			once(t, r, mockURL+"api/v2/login")
			logins := make(chan []result)
			go func() { logins <- crowd(t.Context(), r, 5, mockURL+"api/v2/login") }()
			synctest.Wait()

			for _, got := range crowd(t.Context(), r, 10, mockURL+"api/v2/items/7") {
				between(t, "another route's time", got.want(t, 200).took, sec, 3*sec)
			}
			var slowest time.Duration
			for _, got := range <-logins {
				slowest = max(slowest, got.took)
			}
			equal(t, "a login waited for the reset", slowest >= time.Hour, name != "four remain")
		})
	}
}

func TestRequestThatNeverLeftSpendsNoQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, back := gitHub(60), time.Now().Add(2*sec)
		l := new(rebound.Limiter)
		once(t, limited(server, l), mockURL)
		lost, took := job(t, limited(step(func(req *http.Request) (*http.Response, error) {
			if time.Now().Before(back) {
				return traced(false, fail(errRefused))(req)
			}
			return server(req)
		}), l), 55, 55)
		equal(t, "lost", lost, 0)
		between(t, "time", took, sec, 30*sec)
	})
}

func TestLongPollHoldsNothingADayAfterASpentQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := limited(play(answer(200, remaining("0", "3600")...), slowly(25*sec, answer(200)), answer(200)), new(rebound.Limiter))
		once(t, r, mockURL)
		time.Sleep(24 * time.Hour)
		defer together(t, r, 1)()
		equal(t, "wait", once(t, r, mockURL).want(t, 200).took, 0)
	})
}
