package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
)

// A zone is what DNS answers for every name.
type zone struct {
	addresses int // 127.0.0.1 and so on
	questions atomic.Int32
}

var current atomic.Pointer[zone]

// The resolver is replaced for good, since a dial or a lookup can outlive its
// test, and must not reach the system's then.
func init() {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		z := current.Load()
		if z == nil {
			return nil, errors.New("no test has set up DNS")
		}
		near, far := net.Pipe()
		go z.answer(far)
		return near, nil
	}}
}

// OnLoopback serves plain HTTP with each handler at 127.0.0.1, 127.0.0.2 and so
// on, on real sockets. For the rest of the test, which must not be parallel,
// net.DefaultResolver gives those addresses for every name. It returns a URL for
// them, and the count of the resolver's questions about IPv4.
func OnLoopback(t *testing.T, handlers ...http.HandlerFunc) (url string, questions *atomic.Int32) {
	port := 0
	for i, h := range handlers {
		ln, err := net.Listen("tcp", fmt.Sprintf("127.0.0.%d:%d", i+1, port))
		if err != nil {
			t.Skip("no second loopback address at that port: ", err)
		}
		port = ln.Addr().(*net.TCPAddr).Port
		server := &http.Server{Handler: h}
		go func() { _ = server.Serve(ln) }()
		t.Cleanup(func() { _ = server.Close() })
	}

	z := &zone{addresses: len(handlers)}
	current.Store(z)
	t.Cleanup(func() { current.Store(nil) })
	return fmt.Sprintf("http://www.api.test:%d/", port), &z.questions
}

// answer answers one question, as over TCP.
func (z *zone) answer(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	var size uint16
	if binary.Read(conn, binary.BigEndian, &size) != nil {
		return
	}
	query := make([]byte, size)
	if _, err := io.ReadFull(conn, query); err != nil {
		return
	}
	const header, typeA = 12, 1
	end := header + bytes.IndexByte(query[header:], 0) + 5 // of the question
	reply := append([]byte{query[0], query[1], 0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[header:end]...)
	if query[end-3] == typeA {
		z.questions.Add(1)
		for i := range z.addresses {
			reply[7]++
			reply = append(reply, 0xc0, header, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, byte(i+1))
		}
	}
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
}
