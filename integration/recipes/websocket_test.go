package recipes

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/rebound/rebound"
)

// echoSocket sends back one message.
func echoSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if kind, message, err := conn.Read(ctx); err == nil {
		_ = conn.Write(ctx, kind, message)
	}
}

// echo dials url, stays quiet for a while, and returns the reply to goodAnswer.
func echo(t *testing.T, url string, opts *websocket.DialOptions, quiet time.Duration) (string, error) {
	ctx := bounded(t)
	conn, resp, err := websocket.Dial(ctx, url, opts)
	if err != nil {
		if resp == nil {
			return "", err
		}
		body, _ := io.ReadAll(resp.Body) // the library has no error type; it returns the response
		return "", &statusError{resp.StatusCode, string(body)}
	}
	defer func() { _ = conn.CloseNow() }()
	time.Sleep(quiet)
	must(t, conn.Write(ctx, websocket.MessageText, []byte(goodAnswer)))
	_, message, err := conn.Read(ctx)
	return string(message), err
}

func TestWebSocket(t *testing.T) {
	contract{
		call:    func(t *testing.T, url string) (string, error) { return echo(t, url, WebSocketOptions(quick()), 0) },
		decode:  decodeStatus,
		succeed: echoSocket,
		refuse:  refusal(badAnswer),
	}.check(t)
}

func TestWebSocketOutlivesTheTimeouts(t *testing.T) {
	t.Parallel()
	const limit = 3 * time.Second
	p := rebound.Policy{AttemptTimeout: limit, StallTimeout: limit, Budget: limit}
	message, err := echo(t, listen(t, http.HandlerFunc(echoSocket)), WebSocketOptions(p), limit+200*time.Millisecond)
	must(t, err)
	equal(t, "message", message, goodAnswer)
}
