package whole

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/rebound/rebound"
)

// hook returns a hook that adds to the story of the Event's call. It tries to take
// the response's body from the caller.
func hook(kind entryKind) func(rebound.Event) {
	return func(e rebound.Event) {
		callOf(e.Request).hear(kind, e, func() {
			if e.Response != nil {
				_, _ = e.Response.Body.Read(make([]byte, 1))
			}
		})
	}
}

// classify changes no verdict. It looks into some bodies, which must take nothing from the caller.
func classify(e rebound.Event, _ *rebound.Verdict) {
	c := callOf(e.Request)
	c.hear(onClassify, e, func() {
		if e.Response != nil && c.id%2 == 0 && c.scene.transport.Policy.StallTimeout > 0 {
			_, _ = io.CopyN(io.Discard, e.Response.Body, 2<<10)
		}
	})
}

// hear notes a hook's Event, and does the hook's work.
func (c *call) hear(kind entryKind, e rebound.Event, work func()) {
	if c.inHook.Swap(true) {
		c.story.add(entry{kind: overlapped})
	}
	defer c.inHook.Store(false)
	heard := entry{kind: kind, event: e, ended: ended(e.Request.Context())}
	if e.Response != nil {
		heard.status = e.Response.StatusCode
	}
	c.story.add(heard)
	runtime.Gosched() // another hook's chance to overlap
	work()
}

// ended does not rely on ctx.Err alone, which lags behind the deadline.
func ended(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && time.Until(deadline) <= 0
}

// letters spell a story for hookOrder. The hooks of a resume are in lower case.
var letters = map[entryKind]string{
	onClassify: "C", onAttempt: "A", onRetry: "R", onGiveUp: "G", onDone: "D", returned: "<", finished: ">", overlapped: "!",
}

// hookOrder is the manual's. A hedge doubles Classify and OnAttempt, and a break is classified too.
var hookOrder = regexp.MustCompile(`^(C{0,2}A{1,2}R)*(C{0,2}A{1,2})?G?D<((c?r(c{0,2}a{1,2})?)*c?g?>)?$`)

func checkHookOrder(c *call) {
	var spelled string
	for _, e := range c.story.of(onClassify, onAttempt, onRetry, onGiveUp, onDone, returned, finished, overlapped) {
		if e.event.Resuming {
			spelled += strings.ToLower(letters[e.kind])
		} else {
			spelled += letters[e.kind]
		}
	}
	if !hookOrder.MatchString(spelled) {
		c.errorf("the hooks were called as %s, which is not %v", spelled, hookOrder)
	}
}

// checkAttempts holds that each attempt is classified, told once, and counted.
func checkAttempts(c *call) {
	p, done, told := c.scene.transport.Policy, c.story.done(), c.story.of(onAttempt)
	attempts, hedges := 0, 0
	for _, e := range told {
		switch {
		case e.event.Resuming:
			continue
		case e.event.Hedged:
			hedges++
		default:
			if attempts++; e.event.Attempt != attempts {
				c.errorf("attempt %d was told as number %d", attempts, e.event.Attempt)
			}
		}
		classified := slices.ContainsFunc(c.story.of(onClassify), func(asked entry) bool {
			return !asked.event.Resuming && asked.event.Attempt == e.event.Attempt && asked.event.Hedged == e.event.Hedged
		})
		switch spared := e.status == http.StatusNotFound; {
		case classified && spared:
			c.errorf("Classify was asked about a 404")
		case p.Classify != nil && !classified && !spared && !e.ended && e.event.Hedges == 0: // nor is it about a race's loser
			c.errorf("Classify was not asked about attempt %d", e.event.Attempt)
		}
	}
	byDefault := 5
	if p.Limiter != nil {
		byDefault += 5 // for refusals that it provoked
	}
	switch sent := len(c.story.of(baseCalled)); {
	case attempts != done.Attempt || hedges != done.Hedges:
		c.errorf("OnAttempt heard of %d attempts and %d hedges, and OnDone of %d and %d", attempts, hedges, done.Attempt, done.Hedges)
	case c.scene.base.wrapped() && sent != len(told):
		c.errorf("Base was called %d times, and OnAttempt %d times", sent, len(told))
	case attempts == 0 && c.arrivals.Load() > 0:
		c.errorf("a call that made no attempt reached a server")
	case attempts > cmp.Or(p.MaxAttempts, byDefault):
		c.errorf("it made %d attempts", attempts)
	case hedges > 0 && c.method != http.MethodGet && !p.AssumeIdempotent:
		c.errorf("a write was hedged")
	case done.Waited+done.Held > done.Elapsed:
		c.errorf("Waited %v and Held %v are more than Elapsed", done.Waited, done.Held)
	}
}

// checkEnding holds that OnGiveUp, OnDone and the caller hear the same.
func checkEnding(c *call) {
	done := c.story.done()
	giveUps := slices.DeleteFunc(c.story.of(onGiveUp), func(e entry) bool { return e.event.Resuming })
	givesUp := true
	switch done.Reason {
	case "":
		givesUp = false
	case rebound.ReasonPermanent:
		if givesUp = false; c.status != http.StatusNotFound {
			c.errorf("a transient fault was taken for a permanent one")
		}
	case rebound.ReasonCanceled:
		if givesUp = false; !errors.Is(c.err, context.Canceled) || !errors.Is(c.err, errLeft) {
			c.errorf("the error of a cancelled call does not match context.Canceled and its cause")
		}
	case rebound.ReasonDeadline:
		if givesUp = done.Attempt > 0; c.ending != hasDeadline && c.ending != clientTimeout { // or it came too late to begin
			c.errorf("it ended by a deadline, and had none")
		}
	}
	var e *rebound.Error
	switch {
	case (done.Reason == "") != c.succeeded():
		c.errorf("OnDone's Reason is %q, and the caller got status %d and error %v", done.Reason, c.status, c.err)
	case errors.Is(c.err, context.Canceled) && done.Reason != rebound.ReasonCanceled:
		c.errorf("the error of a call that was not cancelled matches context.Canceled")
	case givesUp != (len(giveUps) == 1) || givesUp && giveUps[0].event.Reason != done.Reason:
		c.errorf("OnGiveUp does not agree with OnDone")
	case errors.As(c.err, &e) != (givesUp && c.err != nil):
		c.errorf("the caller got a %T for the Reason %q", c.err, done.Reason)
	case e != nil && (e.Reason != done.Reason || e.Attempts != done.Attempt || e.MaybeApplied != done.MaybeApplied):
		c.errorf("the error %#v does not agree with OnDone", *e)
	}
}

// checkChanges holds that each outage of a host is told once. The hooks of two calls
// can overtake each other, so only the balance counts.
func checkChanges(s *scene) {
	down := map[string]int{}
	for _, c := range s.changes {
		switch {
		case c.Addr != "":
		case c.Kind == rebound.ChangeDown:
			down[c.Host]++
		case c.Kind == rebound.ChangeUp:
			down[c.Host]--
		}
	}
	for host, n := range down {
		if n != 0 && n != 1 {
			s.t.Errorf("%s went down %d times more than it came up\n%v\n%+v", host, n, s, s.changes)
		}
	}
}
