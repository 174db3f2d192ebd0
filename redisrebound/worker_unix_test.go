//go:build unix

package redisrebound_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/redisrebound"
)

const (
	rate    = 20 // so low that a busy machine can keep up
	burst   = 20 // and catch up, if it stalls
	callers = 4  // in each process

	// workerEnv makes the test binary a process of the fleet. Its arguments
	// are then Redis's socket and the URL to call.
	workerEnv = "REDISREBOUND_TEST_WORKER"
)

func TestMain(m *testing.M) {
	if os.Getenv(workerEnv) == "" {
		os.Exit(m.Run())
	}
	if err := work(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// work posts to url until its standard input ends, or a call fails.
func work(socket, url string) error {
	store := &watchedStore{Store: redisrebound.New(connect(socket))}
	client := rebound.NewClient(rebound.Policy{Limiter: &rebound.Limiter{Rate: rate, Burst: burst, Store: store}})
	ended := make(chan error, callers+1)
	for range callers {
		go func() {
			var err error
			for err == nil {
				err = post(client, url+"&sharing="+strconv.FormatBool(store.answers.Load()))
			}
			ended <- err
		}()
	}
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		ended <- err
	}()
	select {
	case err := <-ended:
		return err
	case <-time.After(5 * testTimeout):
		return errors.New("the test never stopped this process")
	}
}

func post(client *http.Client, url string) error {
	resp, err := client.Post(url, "text/plain", strings.NewReader("an item"))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("a call ended with %s", resp.Status)
	}
	return nil
}

// A watchedStore notes whether Take is being answered in time.
type watchedStore struct {
	rebound.Store
	answers atomic.Bool
}

func (s *watchedStore) Take(ctx context.Context, key string, every time.Duration, burst int) (time.Duration, bool, error) {
	defer context.AfterFunc(ctx, func() { s.answers.Store(false) })()
	wait, booked, err := s.Store.Take(ctx, key, every, burst)
	s.answers.Store(err == nil && ctx.Err() == nil)
	return wait, booked, err
}
