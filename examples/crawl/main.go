// Crawl fetches the pages of a rate-limited site on loopback, all at once, and
// twice: with retries alone, which lose pages, and with a Limiter.
//
//	go run ./examples/crawl
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/rebound/rebound"
)

const (
	pages     = 300
	perSecond = 60
)

func main() {
	site := new(site)
	server := httptest.NewServer(site)
	defer server.Close()
	demo(log.New(os.Stdout, "", 0), site, server.URL, server.Client().Transport)
}

// demo allows fewer attempts than the default, to be over sooner. out is a
// Logger since the calls print too, each from its own goroutine.
func demo(out *log.Logger, site *site, url string, base http.RoundTripper) {
	out.Printf("%d pages, from a site that serves %d a second. Each call has three attempts.", pages, perSecond)
	for _, run := range []struct {
		name    string
		limiter *rebound.Limiter
	}{
		{"Retries alone", nil},
		{"With a Limiter", &rebound.Limiter{}},
	} {
		p := rebound.Policy{MaxAttempts: 3, Multiplier: 1, Jitter: rebound.Jitter{Low: 1, High: 1.2}, Limiter: run.limiter}
		p.OnChange = func(c rebound.Change) { out.Print(describe(c)) }
		client := &http.Client{Transport: &rebound.Transport{
			Base:            base,
			Policy:          p,
			DisableThrottle: true, // so that the first run is plain backoff
		}}
		out.Printf("\n%s", run.name)
		site.reopen()
		start := time.Now()
		fetched := crawl(out, client, url)
		out.Printf("  %d pages lost, %d requests refused, in %.1fs", pages-fetched, site.refusals(), time.Since(start).Seconds())
	}
}

func describe(c rebound.Change) string {
	switch {
	case c.Kind == rebound.ChangePaused:
		return fmt.Sprintf("  paused for %v, as the site asked", c.For)
	case c.Rate > 0:
		return fmt.Sprintf("  found a pace of %.0f pages a second", c.Rate)
	case c.InFlight > 0:
		return fmt.Sprintf("  found a limit of %d pages at once", c.InFlight)
	}
	return "  the limit is gone"
}

// crawl shows its progress, and returns how many pages it got.
func crawl(out *log.Logger, client *http.Client, url string) (fetched int) {
	results := make(chan bool)
	for page := range pages {
		go func() { results <- fetch(client, fmt.Sprint(url, "/", page)) }()
	}
	for range pages {
		if !<-results {
			continue
		}
		if fetched++; fetched%perSecond == 0 {
			const width = 30
			out.Printf("  [%-*s] %d/%d", width, strings.Repeat("#", width*fetched/pages), fetched, pages)
		}
	}
	return fetched
}

func fetch(client *http.Client, url string) bool {
	resp, err := client.Get(url)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}
