// Package h2 speaks just enough HTTP/2 for a test's server to misbehave.
package h2

import (
	"fmt"
	"io"
	"net"
)

// A Conn is the server's end of a connection.
type Conn struct{ net.Conn }

// Serve calls got with each frame of one kind, until the connection ends.
func (c Conn) Serve(kind Kind, got func(stream uint32, payload []byte)) {
	_, _ = io.CopyN(io.Discard, c, PrefaceSize)
	c.Send(settings, 0, 0, nil)
	for {
		f, err := ReadFrame(c)
		if err != nil {
			return
		}
		if f.Kind == kind {
			got(f.Stream, f.Payload)
		}
	}
}

// Status returns a header block that has only a status.
func Status(status int) []byte {
	const statusField, digits = 0x08, 3
	return fmt.Append([]byte{statusField, digits}, status)
}

// Answer sends a whole response, with no body.
func (c Conn) Answer(stream uint32, status int) {
	c.Send(Headers, EndStream|EndHeaders, stream, Status(status))
}

// Reset ends a stream with an error code.
func (c Conn) Reset(stream, code uint32) { c.send(Reset(stream, code)) }

// GoAway retires the connection, and leaves out the streams after last.
func (c Conn) GoAway(last, code uint32) { c.send(GoAway(last, code)) }

// RefuseWhileClosing sends REFUSED_STREAM for a stream that its GOAWAY has let in,
// as haproxy does when a backend dies after a reload.
func (c Conn) RefuseWhileClosing(stream uint32) {
	c.GoAway(stream, 0)
	c.Reset(stream, 0x7)
}

// Send writes one frame.
func (c Conn) Send(kind Kind, flags byte, stream uint32, payload []byte) {
	c.send(Frame{kind, flags, stream, payload})
}

func (c Conn) send(f Frame) { _, _ = c.Write(f.Bytes()) }
