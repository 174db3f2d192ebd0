package cluster

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// A link is the state of one connection. Unlike net.Pipe it never blocks a
// Write, which HTTP/2 makes under a mutex that would stop fake time.
type link struct {
	changed *sync.Cond // its lock is the cluster's
	replica *Replica
	closed  [2]bool
	unread  [2]bytes.Buffer
}

// Pipe returns the two ends of a link that belongs to no Cluster.
func Pipe() (client, server net.Conn) {
	l := &link{changed: sync.NewCond(new(sync.Mutex)), replica: new(Replica)}
	return &conn{link: l}, &conn{link: l, end: 1}
}

// A conn is one end of a link.
type conn struct {
	*link
	end      int // 0 is the client's
	deadline time.Time
	timer    *time.Timer
}

func (c *conn) Read(p []byte) (int, error) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	for ; ; c.changed.Wait() {
		switch frozen := c.replica.state == Frozen; {
		case c.closed[c.end]:
			return 0, net.ErrClosed
		case !c.deadline.IsZero() && !time.Now().Before(c.deadline):
			return 0, os.ErrDeadlineExceeded
		case !frozen && c.unread[c.end].Len() > 0:
			return c.unread[c.end].Read(p)
		case !frozen && c.closed[1-c.end]:
			return 0, io.EOF
		}
	}
}

// change runs f, unless this end is closed, and wakes the readers.
func (c *conn) change(f func()) error {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	if c.closed[c.end] {
		return net.ErrClosed
	}
	f()
	c.changed.Broadcast()
	return nil
}

func (c *conn) Write(p []byte) (n int, err error) {
	err = c.change(func() { n, _ = c.unread[1-c.end].Write(p) })
	return n, err
}

func (c *conn) Close() error { return c.change(func() { c.closed[c.end] = true }) }

func (c *conn) SetReadDeadline(t time.Time) error {
	return c.change(func() {
		if c.deadline = t; c.timer != nil {
			c.timer.Stop()
		}
		if !t.IsZero() {
			c.timer = time.AfterFunc(time.Until(t), func() { _ = c.change(func() {}) })
		}
	})
}

func (c *conn) SetDeadline(t time.Time) error    { return c.SetReadDeadline(t) }
func (c *conn) SetWriteDeadline(time.Time) error { return c.change(func() {}) }
func (c *conn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (c *conn) RemoteAddr() net.Addr             { return &net.TCPAddr{IP: c.replica.Addr.AsSlice(), Port: 443} }

// A listener hands a server the connections that were dialled.
type listener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l listener) Close() error   { close(l.closed); return nil }
func (l listener) Addr() net.Addr { return &net.TCPAddr{} }
