package whole

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"

	"github.com/rebound/rebound/test/h2"
)

const (
	codeProtocolError = 0x1
	codeRefusedStream = 0x7
)

// A frameEditor lies beneath net/http's HTTP/2 server, and does what a handler
// cannot: it leaves streams out of a GOAWAY, and resets them with any code.
type frameEditor struct {
	net.Conn
	dice dice
	seen *tally

	unread   bytes.Buffer
	greeted  bool
	last     uint32 // the latest stream that the server was given
	goneAway bool

	mu      sync.Mutex
	partial []byte // of a frame that the server is writing
	settled bool   // the server's SETTINGS, which must come first, have gone out
}

func (e *frameEditor) Read(p []byte) (int, error) {
	for e.unread.Len() == 0 {
		if err := e.readFrame(); err != nil {
			return 0, err
		}
	}
	return e.unread.Read(p)
}

func (e *frameEditor) readFrame() error {
	if !e.greeted {
		e.greeted = true
		_, err := io.CopyN(&e.unread, e.Conn, h2.PrefaceSize)
		return err
	}
	f, err := h2.ReadFrame(e.Conn)
	if err != nil {
		return err
	}
	if f.Kind == h2.Headers && !e.goneAway && e.dice.oneIn(25) && e.inject(h2.GoAway(e.last, 0)) {
		e.goneAway = true
		e.unread.Write(h2.GoAway(0, 0).Bytes()) // so that the server winds the connection down
		e.seen.add("fault: GOAWAY that leaves a stream out")
	}
	if e.goneAway && f.Stream > e.last {
		return nil
	}
	if f.Kind == h2.Headers { // tell the handler its stream, in a literal field of HPACK
		e.last, f.Payload = f.Stream, fmt.Appendf(f.Payload, "\x00\x06stream\x08%08d", f.Stream)
	}
	e.unread.Write(f.Bytes())
	return nil
}

// Write passes on whole frames only, so that another can go between any two.
func (e *frameEditor) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	all, end := append(e.partial, p...), 0 //nolint:gocritic // partial is set below
	for len(all) >= end+h2.HeadSize && len(all) >= end+h2.HeadSize+h2.PayloadSize(all[end:]) {
		end += h2.HeadSize + h2.PayloadSize(all[end:])
	}
	e.partial, e.settled = all[end:], e.settled || end > 0
	_, err := e.Conn.Write(all[:end])
	return len(p), err
}

// inject sends a frame, and reports false if it is too early for one.
func (e *frameEditor) inject(f h2.Frame) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.settled {
		_, _ = e.Conn.Write(f.Bytes())
	}
	return e.settled
}

// reset resets the stream of req. e may be nil.
func (e *frameEditor) reset(req *http.Request, code uint32) {
	if stream, err := strconv.Atoi(req.Header.Get("Stream")); e != nil && err == nil {
		e.inject(h2.Reset(uint32(stream), code))
	}
}
