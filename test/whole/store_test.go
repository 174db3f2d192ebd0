package whole

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A store shares pauses, and gives every turn at once.
type store struct {
	health storeHealth
	seen   *tally

	mu     sync.Mutex
	pauses map[string]time.Time
}

type storeHealth string

const (
	quickStore   storeHealth = "quick"
	slowStore    storeHealth = "slow"
	failingStore storeHealth = "failing"
	frozenStore  storeHealth = "frozen"
)

func (s *store) reach(ctx context.Context) error {
	s.seen.add("asked: a " + string(s.health) + " Store")
	switch s.health {
	case slowStore:
		time.Sleep(5 * ms)
	case failingStore:
		return errors.New("the Store is down")
	case frozenStore:
		<-ctx.Done()
	}
	return ctx.Err()
}

func (s *store) Take(ctx context.Context, key string, _ time.Duration, _ int) (time.Duration, bool, error) {
	err := s.reach(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	left := max(time.Until(s.pauses[key]), 0)
	return left, left == 0, err
}

func (s *store) Pause(ctx context.Context, key string, d time.Duration) error {
	err := s.reach(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if until := time.Now().Add(d); until.After(s.pauses[key]) {
		s.pauses[key] = until
	}
	return err
}
