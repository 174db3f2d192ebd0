package plan

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/rebound/rebound"
)

func TestTheLibraryGivesUpWithinThePlan(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		seconds := func(label string, most int) time.Duration {
			return time.Duration(rapid.IntRange(0, most).Draw(rt, label)) * time.Second
		}
		policy := rebound.Policy{
			MaxAttempts:    rapid.IntRange(1, 30).Draw(rt, "attempts"),
			BaseDelay:      seconds("delay", 5),
			MaxDelay:       seconds("max-delay", 60),
			AttemptTimeout: seconds("attempt-timeout", 5),
			Budget:         seconds("budget", 200),
		}
		work := min(seconds("work", 5), policy.AttemptTimeout)
		var took time.Duration
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, _ = rebound.Do(t.Context(), policy, func(ctx context.Context) (int, error) {
				select {
				case <-time.After(work):
				case <-ctx.Done():
				}
				return 0, errors.New("down")
			})
			took = time.Since(start)
		})
		if planned := newPlan(policy).giveUp; took < planned.lo || took > planned.hi {
			rt.Fatalf("gave up after %v, planned %v", took, planned)
		}
	})
}
