package h2

import (
	"encoding/binary"
	"io"
)

// Sizes in bytes.
const (
	PrefaceSize = 24 // of what a client sends before its first frame
	HeadSize    = 9  // of a frame
)

// A Kind is a type of frame.
type Kind byte

// The kinds that tests need.
const (
	Data     Kind = 0x0
	Headers  Kind = 0x1
	reset    Kind = 0x3
	settings Kind = 0x4
	goAway   Kind = 0x7
)

// Flags of a Headers frame.
const (
	EndStream  = 0x1
	EndHeaders = 0x4
)

// A Frame is one frame.
type Frame struct {
	Kind    Kind
	Flags   byte
	Stream  uint32
	Payload []byte
}

// Reset returns the frame that ends a stream with an error code.
func Reset(stream, code uint32) Frame {
	return Frame{Kind: reset, Stream: stream, Payload: binary.BigEndian.AppendUint32(nil, code)}
}

// GoAway returns the frame that retires a connection, and leaves out the streams after last.
func GoAway(last, code uint32) Frame {
	return Frame{Kind: goAway, Payload: binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, last), code)}
}

// PayloadSize returns the length that the head of a frame declares.
func PayloadSize(head []byte) int { return int(binary.BigEndian.Uint32(head) >> 8) }

// ReadFrame reads the next frame.
func ReadFrame(r io.Reader) (Frame, error) {
	head := make([]byte, HeadSize)
	if _, err := io.ReadFull(r, head); err != nil {
		return Frame{}, err
	}
	f := Frame{Kind(head[3]), head[4], binary.BigEndian.Uint32(head[5:]), make([]byte, PayloadSize(head))}
	_, err := io.ReadFull(r, f.Payload)
	return f, err
}

// Bytes returns f as it is sent.
func (f Frame) Bytes() []byte {
	head := append(binary.BigEndian.AppendUint32(nil, uint32(len(f.Payload))<<8|uint32(f.Kind)), f.Flags)
	return append(binary.BigEndian.AppendUint32(head, f.Stream), f.Payload...)
}
