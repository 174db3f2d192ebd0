package whole

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rebound/rebound"
)

// A story is all that happened to one call, at both ends, in order.
type story struct {
	mu      sync.Mutex
	entries []entry
}

type entryKind string

const (
	onClassify entryKind = "Classify"
	onAttempt  entryKind = "OnAttempt"
	onRetry    entryKind = "OnRetry"
	onGiveUp   entryKind = "OnGiveUp"
	onDone     entryKind = "OnDone"
	overlapped entryKind = "two hooks at once"

	baseCalled entryKind = "Base is called"
	returned   entryKind = "RoundTrip returns"
	left       entryKind = "the caller cancels"
	finished   entryKind = "the caller has read"

	arrived  entryKind = "server: draws"
	applied  entryKind = "server: applies it at"
	garbled  entryKind = "server: gets a wrong body"
	answered entryKind = "server: answers"
)

// An entry is one line of a story. Its kind says which fields are set.
type entry struct {
	kind entryKind
	at   time.Time
	text string
	conn string // on which a request arrived

	event  rebound.Event   // a hook's
	ended  bool            // the caller's context had, by the time of the hook
	status int             // of a hook's response, or of an answer
	etag   string          // of an answer
	whole  string          // the body of an answer, as the caller should get it
	ctx    context.Context // that Base was given
}

func (s *story) add(e entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.at = time.Now()
	s.entries = append(s.entries, e)
}

// of returns the entries of some kinds.
func (s *story) of(kinds ...entryKind) []entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.entries), func(e entry) bool { return !slices.Contains(kinds, e.kind) })
}

// done returns what OnDone heard, or nothing if it was not called.
func (s *story) done() rebound.Event {
	for _, e := range s.of(onDone) {
		return e.event
	}
	return rebound.Event{}
}

func (s *story) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text strings.Builder
	for _, e := range s.entries {
		fmt.Fprintf(&text, "%10v  %s %s %s", e.at.Sub(s.entries[0].at).Round(10*time.Microsecond), e.kind, e.text, e.conn)
		if e.event.Request != nil {
			fmt.Fprintf(&text, "%v elapsed=%v hedged=%t MaybeApplied=%t", e.event.LogValue().Group()[3:], e.event.Elapsed, e.event.Hedged, e.event.MaybeApplied)
		}
		text.WriteByte('\n')
	}
	return text.String()
}
