package main

import (
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// direct reaches a handler without a socket, so that time can be faked. Each request
// takes a little longer than the last, or the scheduler would order their answers.
type direct struct {
	http.Handler
	requests atomic.Int64
}

func (d *direct) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(time.Millisecond + time.Duration(d.requests.Add(1)))
	w := httptest.NewRecorder()
	d.ServeHTTP(w, req)
	return w.Result(), nil
}

func TestDemo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		site := new(site)
		demo(log.New(&out, "", 0), site, "http://site.test", &direct{Handler: site})
		story := regexp.MustCompile(`(?s)Retries alone.* [1-9]\d+ pages lost.*With a Limiter.*paused for 1s.*found a pace of \d+ .*300/300\n  0 pages lost`)
		if !story.MatchString(out.String()) {
			t.Errorf("the demo printed:\n%s", &out)
		}
	})
}
