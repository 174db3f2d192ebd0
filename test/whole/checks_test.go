package whole

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rebound/rebound"
)

// slack is how long a call may outlast its Budget or its caller's limit. What would
// hold it otherwise, a hang or a default timeout, lasts far longer.
const slack = 5 * time.Second

// errorf fails the test with all that is known of c.
func (c *call) errorf(format string, args ...any) {
	c.scene.t.Errorf("%s\n%v\n%v\n%v", fmt.Sprintf(format, args...), c.scene, c, &c.story)
}

// watch has the only checks of a call that go by the clock.
func watch(c *call) {
	limit := c.scene.transport.Policy.Budget
	if c.ending != waits && (limit == 0 || c.endAfter < limit) {
		limit = c.endAfter
	}
	if !within(limit+slack, c.returned) {
		c.errorf("RoundTrip has not returned, %v after its limit of %v", slack, limit)
		c.leave()
	}
	if !within(time.Minute, c.over) { // each break of a download has a Budget of its own
		c.errorf("reading the body has not ended")
		c.leave()
	}
}

// checkCall checks a call whose story is over, at the servers too.
func checkCall(c *call) {
	checkWrite(c)
	checkBody(c)
	checkBudget(c)
	checkHookOrder(c)
	checkAttempts(c)
	checkEnding(c)
}

func checkWrite(c *call) {
	work, told := c.story.of(applied), c.story.done().MaybeApplied
	elsewhere := func(e entry) bool { return e.text != work[0].text }
	switch {
	case len(c.story.of(garbled)) > 0:
		c.errorf("a server got a whole request with the wrong body")
	case c.method == http.MethodGet:
		if told {
			c.errorf("a read says MaybeApplied")
		}
	case c.succeeded() && len(work) == 0:
		c.errorf("a write succeeded, and was not applied")
	case !c.succeeded() && len(work) > 0 && !told:
		c.errorf("a write was applied and failed, and does not say MaybeApplied")
	case c.plainWrite() && retriedAfterWork(c):
		c.errorf("a plain write was retried after it had been applied")
	case c.plainWrite() && len(work)-takenForGoAway(c) > 1:
		c.errorf("a plain write was applied %d times", len(work))
	case c.keyed && !c.scene.transport.Policy.AssumeIdempotent && slices.ContainsFunc(work, elsewhere):
		c.errorf("a keyed write was applied at two endpoints, which share no keys")
	}
}

func retriedAfterWork(c *call) bool {
	steps := c.story.of(applied, onRetry)
	first := slices.IndexFunc(steps, func(e entry) bool { return e.kind == applied })
	return first >= 0 && slices.ContainsFunc(steps[first:], func(e entry) bool { return e.kind == onRetry })
}

// takenForGoAway counts the sends of a plain write that fell into the one hole that
// docs/retries.md admits here: HTTP/2 reset the stream at once after the work, and net/http
// moved the request to another connection within the attempt, just as after a GOAWAY.
// That takes a wrapper that hides its transport, since a wrapper may need GetBody.
func takenForGoAway(c *call) (n int) {
	resendable := c.upload == noBody || c.upload == inMemory || c.upload == reopened
	if !c.plainWrite() || !resendable || c.scene.base != wrappedBare {
		return 0
	}
	var last entry
	for _, e := range c.story.of(arrived, onRetry) {
		if (last.text == refusedStream.name || last.text == protocolError.name) && e.kind == arrived && e.conn != last.conn {
			n++
		}
		last = e
	}
	return n
}

// checkBody holds what the caller read to be one answer with its status and ETag, or the start of one.
func checkBody(c *call) {
	if c.err != nil {
		return
	}
	fits := func(e entry) bool {
		return e.status == c.status && e.etag == c.etag && (e.whole == c.body || c.readError != io.EOF && strings.HasPrefix(e.whole, c.body))
	}
	if !slices.ContainsFunc(c.story.of(answered), fits) {
		c.errorf("the %d bytes that the caller read are not one version", len(c.body))
	}
	switch err := c.readError; {
	case err != io.EOF && errors.Is(err, io.EOF):
		c.errorf("the error of a broken body matches io.EOF")
	case c.reading == closeMidway || len(c.story.of(left)) > 0:
	case errors.Is(err, context.Canceled) || errors.Is(err, http.ErrBodyReadAfterClose):
		c.errorf("the body was taken from a caller that had neither cancelled nor closed it")
	}
}

// checkBudget goes by the call's own record of its time, so it needs no slack.
func checkBudget(c *call) {
	budget := c.scene.transport.Policy.Budget
	if budget == 0 {
		return
	}
	var before rebound.Event
	for _, e := range c.story.of(onAttempt, onRetry) {
		switch now := e.event; {
		case now.Resuming:
		case e.kind == onRetry && now.Wait > 0 && before.Elapsed+now.Wait > budget:
			c.errorf("a wait of %v was drawn with only %v of the Budget left", now.Wait, budget-before.Elapsed)
		case now.Attempt > before.Attempt && before.Elapsed >= budget:
			c.errorf("attempt %d began after the Budget had run out", now.Attempt)
		case now.Err != nil && strings.HasPrefix(now.Err.Error(), "Budget of") && now.Elapsed < budget:
			c.errorf("the Budget cut an attempt short before it had run out")
		}
		before = e.event
	}
}
