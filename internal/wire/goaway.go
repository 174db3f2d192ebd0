package wire

import (
	"context"
	"net"
	"net/http"
	"time"
)

const (
	// lag is what busy machines add to a round trip. On two starved cores, nginx's
	// GOAWAY reached each stream that it left out within 30 ms.
	lag = 100 * time.Millisecond
	// longestCrossing keeps a dial that had to be repeated from passing for a long way.
	longestCrossing = time.Second
	// wariness spans the backends of a rolling deploy, which die one after another.
	wariness = time.Minute

	poll = time.Millisecond
)

// wentAway reports whether HTTP/2 is moving req from one connection to another
// because of a GOAWAY, which left it out. The other cause is a reset, which haproxy
// sends after the work. This is for where net/http cannot be made to say which it was.
func (c *Conns) wentAway(req *http.Request, from, to net.Conn) bool {
	_, host := c.host(req)
	reset := &c.reset[host%slots]
	trusted := func() bool {
		if c.showsReset(from, to) {
			reset.Store(time.Now().UnixNano())
		}
		return time.Since(time.Unix(0, reset.Load())) >= wariness
	}
	if !trusted() || !c.drains(req.Context(), from, to) {
		return false
	}
	time.Sleep(poll) // for the writes whose streams ended with this one, which may show more
	return trusted()
}

// showsReset reports a move that no GOAWAY explains. After one, a connection is not given
// out again. It leaves out only the last streams, which crossed it on their way. So none of
// them was open for longer than a round trip, and opening a connection takes at least that.
func (c *Conns) showsReset(from, to net.Conn) bool {
	old, _ := c.use(from)
	next, _ := c.use(to)
	crossing := min(max(old.setup, next.setup)+lag, longestCrossing)
	return connKey(from) == connKey(to) || old.answered.After(old.moved) || old.lasted > crossing
}

// drains waits for from to show that it has had a GOAWAY: it is never given out
// again, and is closed as soon as its other streams have ended.
func (c *Conns) drains(ctx context.Context, from, to net.Conn) bool {
	const settle, longest = 100 * time.Millisecond, 2 * time.Second
	for began := time.Now(); ctx.Err() == nil; time.Sleep(poll) {
		old, known := c.use(from)
		next, _ := c.use(to)
		switch waited := time.Since(began); {
		case old.retired || !known: // so its closing shows nothing
			return false
		case from.SetWriteDeadline(time.Time{}) != nil: // it is closed
			return true
		case waited >= settle && old.replacedBy(next): // and a long stream keeps it open
			return true
		case waited >= longest:
			return false
		}
	}
	return false
}

// replacedBy reports whether u has not been given out since next was opened.
// That shows nothing in its first second: a burst can overfill it before the
// server's limit is known.
func (u use) replacedBy(next use) bool {
	return u.given-u.opened >= int64(time.Second) && u.given <= next.opened
}
