package recipes

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/rebound/rebound"
)

// NewBackend returns a client for a service that answers its own callers within
// a second. Make one at start-up and share it, so that it tracks the hosts.
func NewBackend(primary, standby string) *http.Client {
	p := rebound.InteractivePolicy(300 * time.Millisecond)
	p.Endpoints = []string{primary, standby}
	return rebound.NewClient(p)
}

// Price gets a price from the backend, and falls back to the last known one.
func Price(ctx context.Context, backend *http.Client, url, lastKnown string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // the policy's limit ends at the headers
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := backend.Do(req)
	if gaveUp := new(rebound.Error); errors.As(err, &gaveUp) {
		return lastKnown, nil
	}
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= 500:
		return lastKnown, nil
	case resp.StatusCode != http.StatusOK:
		return "", errors.New(resp.Status)
	}
	price, err := io.ReadAll(io.LimitReader(resp.Body, 1<<10))
	return string(price), err
}
