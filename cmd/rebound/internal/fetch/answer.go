package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

// These bound the reading of an error's body.
const (
	maxExcerpt  = 1 << 10
	excerptTime = 500 * time.Millisecond
)

const checkFirst = "the write may have been applied, so check before sending it again"

// answer decides whether the last response is a result or a failure.
func (t *transfer) answer(ctx context.Context, resp *http.Response) error {
	stopped, status := t.stopped.Load(), resp.StatusCode
	if stopped == nil && (status/100 == 2 || status == http.StatusNotModified) {
		return t.deliver(ctx, resp)
	}
	// A proxy cannot know what became of a write.
	if status != http.StatusBadGateway && status != http.StatusGatewayTimeout && (stopped == nil || stopped.Reason != rebound.ReasonUnsafe) {
		t.sent.Store(false)
	}
	isError := stopped != nil || status >= http.StatusBadRequest
	text := console.StatusText(resp)
	code := exit.CurlHTTPError
	switch {
	case t.holdsPart(): // which must not be lost to an error page
		if text += t.excerpt(resp); !isError || t.fail == failNever {
			code = exit.CurlRange
		}
	case isError && t.final && t.fail == failWithBody && t.sum == nil:
		if err := t.deliver(ctx, resp); err != nil {
			return fmt.Errorf("%s: %w", text, err)
		}
	case t.readsStatus() && (!isError || t.final && t.fail != failAlways):
		return t.deliver(ctx, resp)
	default:
		text += t.excerpt(resp)
	}
	if stopped != nil {
		return code.Mark(t.spent(text, *stopped))
	}
	return code.Mark(errors.New(text))
}

// excerpt returns the start of an error's body, as the end of a sentence.
func (t *transfer) excerpt(resp *http.Response) (text string) {
	defer time.AfterFunc(excerptTime, func() { t.cancel(nil); _ = resp.Body.Close() }).Stop()
	var body io.Reader = resp.Body
	if t.compressed {
		body = unpacked(body, resp.Header)
	}
	start, _ := io.ReadAll(io.LimitReader(body, maxExcerpt)) // what came before an error still helps
	if words := strings.Fields(string(start)); len(words) > 0 {
		text = ": " + strings.Join(words, " ")
	}
	if len(start) == maxExcerpt {
		text += "..."
	}
	return text
}

// transportFailure describes an error of the Transport. The code is for one
// that the retries did not give up on.
func (t *transfer) transportFailure(ctx context.Context, code int, err error) error {
	curl := t.curlCode(ctx, err)
	if stopped := t.stopped.Load(); stopped != nil {
		var gaveUp *rebound.Error
		if errors.As(err, &gaveUp) {
			err = gaveUp.Err // its own advice names fields, and not flags
		}
		return curl.Mark(t.spent(console.ErrorText(err), *stopped))
	}
	if ctx.Err() != nil {
		code = exit.Temporary
	}
	return curl.Mark(exit.Failf(code, "%s", console.ErrorText(err)))
}

// spent is the failure of a request whose retries were given up.
func (t *transfer) spent(cause string, e rebound.Event) error {
	switch {
	case t.sent.Load():
		return exit.Failf(exit.MaybeApplied, "%s", cause) // more time would not have brought a retry
	case e.Reason == rebound.ReasonUnsafe: // as when a conditional write finds its own work done
		return exit.Failf(exit.MaybeApplied, "%s; %s", cause, checkFirst)
	}
	return t.limits.gaveUp(cause, e)
}

// warned gives any failure after a plain write its own exit code. It does not
// say how often the write was sent: net/http can repeat one by itself.
func (t *transfer) warned(err error) error {
	if err == nil || err.Error() == "" || !t.sent.Load() && !t.applied {
		return err
	}
	return exit.Failf(exit.MaybeApplied, "%w; %s (if repeating it is safe, add --idempotent or an Idempotency-Key header)", err, checkFirst)
}
