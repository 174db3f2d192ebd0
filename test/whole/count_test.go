package whole

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// A tally counts faults and outcomes by name.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[name]++
}

// rare returns the names that were counted less than three times.
func (t *tally) rare(names []string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return t.counts[name] >= 3 })
}

// count adds what came of c to the tally.
func count(c *call) {
	done, attempts := c.story.done(), c.story.of(onAttempt)
	some := func(is func(entry) bool) bool { return slices.ContainsFunc(attempts, is) }
	resumed := some(func(e entry) bool { return e.event.Resuming })
	write, worked := c.method != http.MethodGet, len(c.story.of(applied)) > 0
	for name, happened := range map[string]bool{
		"calls": true,
		"reason: " + cmp.Or(string(done.Reason), "success"): true,

		"body: read to EOF":                c.readError == io.EOF,
		"body: read to EOF after a resume": c.readError == io.EOF && resumed,
		"body: failed":                     c.readError != nil && c.readError != io.EOF,
		"body: refused a changed version":  c.readError != nil && strings.Contains(c.readError.Error(), " changed"),

		"call: hedged":              done.Hedges > 0,
		"call: won by its hedge":    done.Hedged,
		"call: held by the Limiter": done.Held > ms && c.scene.transport.Policy.Limiter != nil,
		"call: failed over to an endpoint": some(func(e entry) bool {
			return e.event.Attempt > 1 && e.event.Endpoint != attempts[0].event.Endpoint
		}),
		"call: moved to another address": some(func(e entry) bool {
			first := attempts[0].event
			return first.Addr != "" && e.event.Addr != "" && e.event.Addr != first.Addr && e.event.Endpoint == first.Endpoint
		}),

		"write: a reset was taken for a GOAWAY": takenForGoAway(c) > 0,
		"write: saved by a retry":               write && c.succeeded() && done.Attempt > 1,
		"write: applied, and MaybeApplied":      write && !c.succeeded() && done.MaybeApplied && worked,
		"write: not applied, but MaybeApplied":  write && !c.succeeded() && done.MaybeApplied && !worked,
		"write: failed, and not MaybeApplied":   write && !c.succeeded() && !done.MaybeApplied,
	} {
		if happened {
			c.scene.seen.add(name)
		}
	}
}
