package console

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/rebound/rebound"
)

// Printable escapes whatever could start a new line or drive a terminal.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// fieldsToFlags rewords the library's timeouts for someone who set flags.
var fieldsToFlags = strings.NewReplacer(
	"AttemptTimeout of", "--attempt-timeout of",
	"StallTimeout of", "--stall-timeout of",
	"Budget of", "--budget of",
	"rebound: ", "",
	"context deadline exceeded: -m", "-m",
	"context canceled: -m", "-m",
	"context canceled: stopped", "stopped",
)

// ErrorText returns err's text as the library logs it: with no URL or header.
func ErrorText(err error) string {
	for _, attr := range (rebound.Event{Err: err}).LogValue().Group() {
		if attr.Key == "error" {
			return fieldsToFlags.Replace(attr.Value.String())
		}
	}
	return ""
}

// StatusText does not use the server's own reason phrase, which could be anything.
func StatusText(resp *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
}

// Rounded drops the digits that nobody reads.
func Rounded(d time.Duration) time.Duration { return d.Round(time.Millisecond) }

// GaveUp says when the retries ended, and which flag would prolong them.
func GaveUp(e rebound.Event) string {
	text := fmt.Sprintf("gave up on attempt %d, after %v", e.Attempt, Rounded(e.Elapsed))
	switch e.Reason {
	case rebound.ReasonAttempts:
		return text + " (raise --attempts to try for longer)"
	case rebound.ReasonBudget:
		return text + " (raise --budget to try for longer)"
	case rebound.ReasonDeadline:
		return text + " (raise -m to try for longer)"
	case rebound.ReasonThrottled:
		return text + " (too many requests to this host are failing)"
	case rebound.ReasonLimited:
		return text + " (the server's limit leaves no time for another)"
	}
	return text + " (" + string(e.Reason) + ")"
}
