package batch

import (
	"fmt"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

// A tally counts how items have ended.
type tally struct {
	ok, skipped                 int
	permanent, transient, maybe int
}

func (t *tally) add(err error) {
	switch {
	case err == nil:
		t.ok++
	case exit.Code(err) == exit.MaybeApplied:
		t.maybe++
	case exit.Code(err) == exit.Temporary:
		t.transient++
	default:
		t.permanent++
	}
}

// ended leaves out those that were skipped.
func (t *tally) ended() int { return t.ok + t.permanent + t.transient + t.maybe }

// code returns the exit code, which is for the failure that most needs a look.
func (t *tally) code() int {
	switch {
	case t.maybe > 0:
		return exit.MaybeApplied
	case t.transient > 0:
		return exit.Temporary
	case t.permanent > 0:
		return exit.Permanent
	}
	return 0
}

func (t *tally) String() string {
	counts := []string{fmt.Sprintf("%d ok, %d failed", t.ok, t.permanent+t.transient)}
	if t.maybe > 0 {
		counts = append(counts, fmt.Sprintf("%d maybe applied", t.maybe))
	}
	if t.skipped > 0 {
		counts = append(counts, fmt.Sprintf("%d done before", t.skipped))
	}
	return strings.Join(counts, ", ")
}
