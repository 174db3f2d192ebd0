package test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rebound/rebound"
)

// A memoryStore is a Store for one key, which takes a millisecond to answer.
type memoryStore struct {
	mu            sync.Mutex
	trouble       func() error // if set, what each call does instead
	due, paused   time.Time
	takes, pauses int
	asked         string // the arguments of the last Take
	atOnce        gauge  // calls of Take
}

func (s *memoryStore) enter(count *int) error {
	time.Sleep(time.Millisecond)
	s.mu.Lock()
	*count++
	trouble := s.trouble
	s.mu.Unlock()
	if trouble != nil {
		return trouble()
	}
	return nil
}

func (s *memoryStore) set(trouble func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trouble = trouble
}

func (s *memoryStore) taken() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.takes
}

func (s *memoryStore) Take(_ context.Context, key string, every time.Duration, burst int) (time.Duration, bool, error) {
	s.atOnce.add(1)
	defer s.atOnce.add(-1)
	if err := s.enter(&s.takes); err != nil {
		return 0, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked = fmt.Sprint(key, " ", every, " ", burst)
	if wait := time.Until(s.paused); wait > 0 {
		return wait, false, nil
	}
	ahead := max(time.Until(s.due), 0)
	s.due = time.Now().Add(ahead + every)
	return max(ahead-time.Duration(burst-1)*every, 0), true, nil
}

func (s *memoryStore) Pause(_ context.Context, _ string, d time.Duration) error {
	if err := s.enter(&s.pauses); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if d > time.Until(s.paused) {
		s.paused = time.Now().Add(d)
	}
	return nil
}

func TestStoreIsAskedByTheHeadOnlyAndSeesNoKey(t *testing.T) {
	for rate, want := range map[float64]string{0: "0s 1", 50: "20ms 1"} {
		bubble(t, want, func(t *testing.T) {
			store := new(memoryStore)
			l := &rebound.Limiter{Rate: rate, Store: store, Key: func(*http.Request) string { return "secret" }}
			together(t, limited(answer(200), l), 20)()
			equal(t, "arguments", store.asked, fmt.Sprintf("%x %s", sha256.Sum256([]byte("secret")), want))
			equal(t, "calls", store.takes, 20)
			equal(t, "calls at once", store.atOnce.most, 1)
		})
	}
}

func TestLimitersShareARateThroughAStore(t *testing.T) {
	for _, processes := range []int{1, 4} {
		bubble(t, fmt.Sprint(processes), func(t *testing.T) {
			const calls = 100
			store, base := new(memoryStore), play(answer(200))
			var waits []func() []result
			for range processes {
				waits = append(waits, together(t, limited(base, &rebound.Limiter{Rate: 100, Store: store}), calls))
			}
			all := time.Duration(processes*calls-1) * 10 * time.Millisecond
			for _, wait := range waits { // none is done early, so none was starved
				between(t, "a process's time", wait()[calls-1].want(t, 200).took, all*98/100, all*101/100)
			}
			for n := 1; n < base.sent(); n++ {
				equal(t, "gap", base.gap(n), 10*time.Millisecond)
			}
		})
	}
}

func TestLimitersShareAPauseThroughAStore(t *testing.T) {
	for name, first := range map[string]step{
		"hint":        answer(403, "Retry-After", "60"),
		"spent quota": answer(200, remaining("0", "60")...),
	} {
		bubble(t, name, func(t *testing.T) {
			store := new(memoryStore)
			together(t, limited(slowly(time.Second, first), &rebound.Limiter{Store: store, MaxInFlight: 20}), 20)()
			equal(t, "calls of Pause", store.pauses, 1)

			other := limited(answer(200), &rebound.Limiter{Store: store})
			hurried := fetch(other, within(t, time.Second))
			between(t, "After", asError(t, hurried.err, rebound.ReasonLimited, 0).After, 59*time.Second, time.Minute)
			between(t, "another process's wait", once(t, other, mockURL).want(t, 200).took, 59*time.Second, time.Minute)
		})
	}
}

func TestCallsInAHurryWasteNoReservations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{due: time.Now().Add(time.Minute)}
		r := limited(answer(200), &rebound.Limiter{Rate: 1, Store: store})
		for range 10 {
			wantError(t, fetch(r, within(t, time.Second)).err, rebound.ReasonLimited, 0)
		}
		between(t, "the wait of a call with no deadline", once(t, r, mockURL).want(t, 200).took, 59*time.Second, time.Minute)
		equal(t, "reservations", store.takes, 1)
	})
}

func TestLimiterGoesOnAloneWhileItsStoreFails(t *testing.T) {
	for name, trouble := range map[string]func() error{
		"error":  func() error { return errors.New("down") },
		"panic":  func() error { panic("bug") },
		"frozen": func() error { time.Sleep(time.Hour); return nil },
	} {
		bubble(t, name, func(t *testing.T) {
			defer time.Sleep(time.Hour) // for the frozen calls to return
			core, logs := observer.New(zap.WarnLevel)
			store, base := &memoryStore{trouble: trouble}, play(answer(200))
			r := limited(base, &rebound.Limiter{Rate: 2, Store: store})
			r.Policy.Logger = zap.New(core)
			run := func(d time.Duration) {
				for end := time.Now().Add(d); time.Now().Before(end); {
					between(t, "wait", once(t, r, mockURL).want(t, 200).took, 0, 1500*time.Millisecond)
				}
			}

			run(25 * time.Second)
			between(t, "requests, under the local Rate", base.sent(), 45, 51)
			equal(t, "calls of the Store", store.taken(), 3)
			equal(t, "logs", logs.Len(), 1)

			store.set(nil)
			run(15 * time.Second)
			between(t, "calls once it is back", store.taken(), 3+10, 3+30)
			store.set(trouble)
			run(2 * time.Second)
			equal(t, "logs after a second spell", logs.Len(), 2)
		})
	}
}

func frozenStore() *memoryStore {
	return &memoryStore{trouble: func() error { time.Sleep(time.Hour); return nil }}
}

func TestStoreTakesAtMostAQuarterOfACallsTime(t *testing.T) {
	const budget = 300 * ms
	bubble(t, "no call fails, and the Store is found out", func(t *testing.T) {
		defer time.Sleep(time.Hour) // for the frozen calls to return
		store := frozenStore()
		r := newRig(slowly(200*ms, answer(200)), rebound.Policy{Budget: budget, Limiter: &rebound.Limiter{Store: store}})
		equal(t, "calls that succeeded", stream(t, r, mockURL, 600, 50*ms), 600)
		equal(t, "calls of the Store", store.taken(), 3)
	})
	bubble(t, "its Take and its Pause together", func(t *testing.T) {
		defer time.Sleep(2 * time.Hour)
		r := newRig(answer(429, "Retry-After", "5"), rebound.Policy{Budget: budget, Limiter: &rebound.Limiter{Store: frozenStore()}})
		equal(t, "time", fetch(r, get(t, mockURL)).want(t, 429).took, budget/4)
	})
}

func TestStoreDoesNotTurnHedgingOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(sec) // for the last hedge to be charged
		store, p := new(memoryStore), rebound.InteractivePolicy(300*ms)
		p.Limiter = &rebound.Limiter{Rate: 50, Store: store}
		r, f := overRegions(p, map[string]step{"eu": hang})
		equal(t, "calls that succeeded", stream(t, r, regions[0], 60, 500*ms), 60)
		equal(t, "turns taken from the Store", store.taken(), len(strings.Fields(f.called())))
	})
}

func TestOneRoutesSpentQuotaIsNotSharedAsAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(memoryStore)
		r := limited(play(answer(200), answer(200, remaining("0", "60")...)), &rebound.Limiter{Store: store})
		once(t, r, mockURL+"items")
		once(t, r, mockURL+"login")
		equal(t, "calls of Pause", store.pauses, 0)
	})
}
