package test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/rebound/rebound"
)

// lateText yields a text after some time.
func lateText(after time.Duration, text string) io.Reader {
	return io.MultiReader(readerFunc(func([]byte) (int, error) {
		time.Sleep(after)
		return 0, io.EOF
	}), strings.NewReader(text))
}

// The part of a page that has not come may be the one that tells of the work.
func TestA503WhosePageWasNotSeenMayFollowTheWork(t *testing.T) {
	const timeout = "<title>Timeout</title>"
	cutAfter := func(text string) io.Reader {
		return io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	packed := func(text string) io.Reader {
		var page bytes.Buffer
		w := gzip.NewWriter(&page)
		_, _ = io.WriteString(w, text+text) // so that it is not stored as it is
		_ = w.Close()
		return &page
	}
	gzipped := []string{"Content-Encoding", "gzip"}
	for name, c := range map[string]struct {
		page     io.Reader
		headers  []string
		budget   time.Duration
		declined bool
	}{
		"late":                         {page: lateText(101*ms, timeout)},
		"late, with a hint":            {page: lateText(101*ms, "Backend fetch failed"), headers: []string{"Retry-After", "5"}},
		"late for a short Budget":      {page: lateText(20*ms, timeout), budget: 30 * ms},
		"cut":                          {page: cutAfter(timeout[:10])},
		"cut, after haproxy's words":   {page: cutAfter("No server is available to handle this request"), declined: true},
		"cut, after a harmless KiB":    {page: cutAfter(strings.Repeat(" ", 1<<10)), declined: true},
		"cut, but Proxy-Status speaks": {page: cutAfter(""), headers: []string{"Proxy-Status", "edge; error=dns_error"}, declined: true},
		"packed":                       {page: packed(timeout), headers: gzipped},
		"packed, and harmless":         {page: packed("deploying"), headers: gzipped, declined: true},
		"packed in an unknown way":     {page: strings.NewReader("?"), headers: []string{"Content-Encoding", "br"}},
		"harmless, and in time":        {page: lateText(99*ms, "deploying"), declined: true},
	} {
		bubble(t, name, func(t *testing.T) {
			base := play(answerWith(503, c.page, c.headers...), answer(200))
			_, done := outcome(base, rebound.Policy{Budget: c.budget}, post(t, mockURL))
			equal(t, "sent again", base.sent() > 1, c.declined)
			equal(t, "MaybeApplied", done.MaybeApplied, !c.declined)
		})
	}

	bubble(t, "cancelled meanwhile", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(ms, cancel)
		_, done := outcome(answerWith(503, stalled(ctx)), quick(), request(ctx, http.MethodPost, mockURL, nil))
		equal(t, "MaybeApplied", done.MaybeApplied, true)
	})
}
