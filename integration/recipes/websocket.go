package recipes

import (
	"github.com/coder/websocket"

	"github.com/rebound/rebound"
)

// WebSocketOptions are for websocket.Dial.
//
// The handshake is retried. After it no timeout of the policy applies, and
// nothing reconnects.
func WebSocketOptions(p rebound.Policy) *websocket.DialOptions {
	return &websocket.DialOptions{HTTPClient: rebound.NewClient(p)}
}
