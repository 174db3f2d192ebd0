//go:build !go1.27

package wire

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"testing"
)

// Once RoundTrip has seen a cancellation it reads the body, with nothing to order that.
func TestBodylessRequestChangesOnlyBeforeACancellationIsSeen(t *testing.T) {
	for _, ended := range []string{"not at all", "by its context", "by Request.Cancel"} {
		ctx, cancel := context.WithCancel(t.Context())
		legacy := make(chan struct{})
		req := guardBodyless((&http.Request{Cancel: legacy}).WithContext(ctx)) //nolint:staticcheck // http.Client still sets it
		switch ended {
		case "by its context":
			cancel()
			_ = req.Context().Err()
		case "by Request.Cancel":
			close(legacy)
			<-req.Cancel //nolint:staticcheck // likewise
		}
		httptrace.ContextClientTrace(req.Context()).WroteHeaderField(":authority", nil)
		if changed := req.Body != nil; changed != (ended == "not at all") {
			t.Errorf("ended %s: changed is %v", ended, changed)
		}
		cancel()
	}
}
