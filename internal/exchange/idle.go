package exchange

import (
	"sync/atomic"
	"time"
)

// An IdleCloser closes a pool's idle connections when they may have died. A
// firewall can forget them all in silence, and there are more of them than a
// call has attempts. Its zero value has no pool, and does nothing.
type IdleCloser struct {
	Pool   interface{ CloseIdleConnections() }
	closed atomic.Pointer[time.Time]
}

// Suspect closes them, unless that was done in the last 30s: a host that is
// just slow must not cost every other host its connections again and again.
func (c *IdleCloser) Suspect() {
	const gap = 30 * time.Second
	if c.Pool == nil {
		return
	}
	last, now := c.closed.Load(), time.Now()
	if (last == nil || now.Sub(*last).Abs() >= gap) && c.closed.CompareAndSwap(last, &now) {
		c.Pool.CloseIdleConnections()
	}
}
