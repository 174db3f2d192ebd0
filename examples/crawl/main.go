// Crawl fetches the pages of a rate-limited site on loopback, all at once, and
// twice: with retries alone, which lose pages, and with a Limiter.
//
//	go run ./examples/crawl
package main

import (
	"fmt"
	"io"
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
	demo(os.Stdout, site, server.URL, server.Client().Transport)
}

// demo allows fewer attempts than the default, to be over sooner.
func demo(out io.Writer, site *site, url string, base http.RoundTripper) {
	fmt.Fprintf(out, "%d pages, from a site that serves %d a second. Each call has three attempts.\n", pages, perSecond)
	for _, run := range []struct {
		name    string
		limiter *rebound.Limiter
	}{
		{"Retries alone", nil},
		{"With a Limiter", &rebound.Limiter{}},
	} {
		client := &http.Client{Transport: &rebound.Transport{
			Base:            base,
			Policy:          rebound.Policy{MaxAttempts: 3, Multiplier: 1, Jitter: rebound.Jitter{Low: 1, High: 1.2}, Limiter: run.limiter},
			DisableThrottle: true, // so that the first run is plain backoff
		}}
		fmt.Fprintf(out, "\n%s\n", run.name)
		site.reopen()
		start := time.Now()
		fetched := crawl(out, client, url)
		fmt.Fprintf(out, "  %d pages lost, %d requests refused, in %.1fs\n", pages-fetched, site.refusals(), time.Since(start).Seconds())
	}
}

// crawl shows its progress, and returns how many pages it got.
func crawl(out io.Writer, client *http.Client, url string) (fetched int) {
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
			fmt.Fprintf(out, "  [%-*s] %d/%d\n", width, strings.Repeat("#", width*fetched/pages), fetched, pages)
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
