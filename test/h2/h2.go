// Package h2 speaks just enough HTTP/2 for a test's server to misbehave.
package h2

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
)

// A Frame is a type of frame.
type Frame byte

// The frames that a Conn knows.
const (
	Data     Frame = 0x0
	Headers  Frame = 0x1
	reset    Frame = 0x3
	settings Frame = 0x4
	goAway   Frame = 0x7
)

// A Conn is the server's end of a connection.
type Conn struct{ net.Conn }

// Serve calls got with each frame of one kind, until the connection ends.
func (c Conn) Serve(kind Frame, got func(stream uint32, payload []byte)) {
	_, _ = io.CopyN(io.Discard, c, 24) // the client's preface
	c.Send(settings, 0, 0, nil)
	for head := make([]byte, 9); ; {
		if _, err := io.ReadFull(c, head); err != nil {
			return
		}
		payload := make([]byte, binary.BigEndian.Uint32(head)>>8)
		if _, err := io.ReadFull(c, payload); err == nil && Frame(head[3]) == kind {
			got(binary.BigEndian.Uint32(head[5:]), payload)
		}
	}
}

// Flags of a Headers frame.
const (
	EndStream  = 0x1
	EndHeaders = 0x4
)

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
func (c Conn) Reset(stream, code uint32) { c.Send(reset, 0, stream, words(code)) }

// GoAway retires the connection, and leaves out the streams after last.
func (c Conn) GoAway(last, code uint32) { c.Send(goAway, 0, 0, words(last, code)) }

// RefuseWhileClosing sends REFUSED_STREAM for a stream that its GOAWAY has let in,
// as haproxy does when a backend dies after a reload.
func (c Conn) RefuseWhileClosing(stream uint32) {
	c.GoAway(stream, 0)
	c.Reset(stream, 0x7)
}

// Send writes one frame, of under 256 bytes.
func (c Conn) Send(kind Frame, flags byte, stream uint32, payload []byte) {
	frame := binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), byte(kind), flags}, stream)
	_, _ = c.Write(append(frame, payload...))
}

func words(values ...uint32) (b []byte) {
	for _, v := range values {
		b = binary.BigEndian.AppendUint32(b, v)
	}
	return b
}
