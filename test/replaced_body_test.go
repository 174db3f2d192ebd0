package test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"
)

// HTTP/2 closes a body when it finds its connection unusable, and goes on with GetBody's.
func TestBodyThatNetHTTPReplacedHoldsNothingOpen(t *testing.T) {
	body := &counted{Reader: strings.NewReader("data")}
	req := request(t.Context(), "PUT", mockURL, body)
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("data")), nil }

	var attempt context.Context
	resp, err := newRig(step(func(req *http.Request) (*http.Response, error) {
		attempt = req.Context()
		httptrace.ContextClientTrace(attempt).GotConn(httptrace.GotConnInfo{})
		_ = req.Body.Close()
		again := *req
		again.Body, _ = req.GetBody()
		return answer(200)(&again)
	}), quick()).RoundTrip(req)
	equal(t, "error", err, nil)
	defer resp.Body.Close()
	equal(t, "closes of the first body", body.closes.Load(), 1)

	_, _ = io.Copy(io.Discard, resp.Body)
	equal(t, "the attempt's context, at the end of the response", attempt.Err(), context.Canceled)
}
