package whole

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
)

const (
	prefaceSize = 24
	headSize    = 9 // of a frame

	frameHeaders = 0x1
	frameReset   = 0x3
	frameGoAway  = 0x7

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
		_, err := io.CopyN(&e.unread, e.Conn, prefaceSize)
		return err
	}
	head := make([]byte, headSize)
	if _, err := io.ReadFull(e.Conn, head); err != nil {
		return err
	}
	payload := make([]byte, payloadSize(head))
	if _, err := io.ReadFull(e.Conn, payload); err != nil {
		return err
	}
	kind, flags, stream := head[3], head[4], binary.BigEndian.Uint32(head[5:])
	if kind == frameHeaders && !e.goneAway && e.dice.oneIn(25) && e.inject(frameGoAway, 0, e.last, 0) {
		e.goneAway = true
		e.unread.Write(frame(frameGoAway, 0, 0, make([]byte, 8))) // so that the server winds the connection down
		e.seen.add("fault: GOAWAY that leaves a stream out")
	}
	if e.goneAway && stream > e.last {
		return nil
	}
	if kind == frameHeaders { // tell the handler its stream, in a literal field of HPACK
		e.last, payload = stream, fmt.Appendf(payload, "\x00\x06stream\x08%08d", stream)
	}
	e.unread.Write(frame(kind, flags, stream, payload))
	return nil
}

// Write passes on whole frames only, so that another can go between any two.
func (e *frameEditor) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	all, end := append(e.partial, p...), 0 //nolint:gocritic // partial is set below
	for len(all) >= end+headSize && len(all) >= end+headSize+payloadSize(all[end:]) {
		end += headSize + payloadSize(all[end:])
	}
	e.partial, e.settled = all[end:], e.settled || end > 0
	_, err := e.Conn.Write(all[:end])
	return len(p), err
}

// inject sends a frame of 32-bit words, and reports false if it is too early for one.
func (e *frameEditor) inject(kind byte, stream uint32, words ...uint32) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.settled {
		payload, _ := binary.Append(nil, binary.BigEndian, words)
		_, _ = e.Conn.Write(frame(kind, 0, stream, payload))
	}
	return e.settled
}

// reset resets the stream of req. e may be nil.
func (e *frameEditor) reset(req *http.Request, code uint32) {
	if stream, err := strconv.Atoi(req.Header.Get("Stream")); e != nil && err == nil {
		e.inject(frameReset, uint32(stream), code)
	}
}

func payloadSize(head []byte) int { return int(binary.BigEndian.Uint32(head) >> 8) }

func frame(kind, flags byte, stream uint32, payload []byte) []byte {
	head := append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))<<8|uint32(kind)), flags)
	return append(binary.BigEndian.AppendUint32(head, stream), payload...)
}
