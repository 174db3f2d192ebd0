package recipes

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/rebound/rebound"
)

// NewCrawler returns a client that is polite to each host by itself: two
// requests at once, five a second, and slower whenever the host says so.
func NewCrawler() *http.Client {
	return rebound.NewClient(rebound.Policy{Limiter: &rebound.Limiter{Rate: 5, MaxInFlight: 2}})
}

// Crawl fetches every URL, and hands each response to visit.
//
// A waiting request keeps its worker, so mix the hosts in urls, or one slow host
// can take up all the workers.
func Crawl(ctx context.Context, client *http.Client, urls []string, visit func(*http.Response) error) error {
	errs, workers := make([]error, len(urls)), make(chan struct{}, 100)
	var wg sync.WaitGroup
	for i, url := range urls {
		workers <- struct{}{}
		wg.Go(func() {
			errs[i] = crawlOne(ctx, client, url, visit)
			<-workers
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

func crawlOne(ctx context.Context, client *http.Client, url string, visit func(*http.Response) error) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close() // which frees its permit for the host's next request
	return visit(resp)
}
