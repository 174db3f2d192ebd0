package test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/rebound/rebound"
)

// A damager flips a bit of the first large TLS record that it reads.
type damager struct {
	net.Conn
	offset  int // in the record, whose header has five bytes
	done    bool
	pending []byte
}

func (d *damager) Read(p []byte) (int, error) {
	if len(d.pending) == 0 {
		head := make([]byte, 5)
		if _, err := io.ReadFull(d.Conn, head); err != nil {
			return 0, err
		}
		d.pending = slices.Concat(head, make([]byte, binary.BigEndian.Uint16(head[3:])))
		if _, err := io.ReadFull(d.Conn, d.pending[5:]); err != nil {
			return 0, err
		}
		if len(d.pending) > 8<<10 && !d.done {
			d.pending[d.offset] ^= 0x80
			d.done = true
		}
	}
	n := copy(p, d.pending)
	d.pending = d.pending[n:]
	return n, nil
}

func TestDamagedTLSRecordIsRetried(t *testing.T) {
	t.Parallel()
	data := content(300_000, 1)
	for want, offset := range map[string]int{"record with version": 1, "oversized record": 3, "bad record MAC": 100} {
		for _, h2 := range []bool{false, true} {
			if !h2 && offset != 100 {
				continue
			}
			s := serve(t, true, file(data, "ETag", `"a"`))
			url := "https://" + rawServer(t, func(n int, conn net.Conn) {
				far, err := net.Dial("tcp", s.Listener.Addr().String())
				if err != nil {
					return
				}
				go func() {
					defer far.Close()
					_, _ = io.Copy(far, conn)
				}()
				_, _ = io.Copy(conn, struct{ io.Reader }{&damager{Conn: far, offset: offset, done: n > 1}})
			})
			base := pool(t)
			base.TLSClientConfig, base.ForceAttemptHTTP2 = s.Client().Transport.(*http.Transport).TLSClientConfig.Clone(), h2
			base.TLSClientConfig.NextProtos = nil
			r := newRig(base, quick())
			fetch(r, get(t, url)).wantBody(t, data)
			wantText(t, r.retries[0].Err, want)
		}
	}
}

func TestSOCKSReplies(t *testing.T) {
	t.Parallel()
	s := serve(t, false, reply(200))
	for code, passes := range map[byte]bool{1: true, 2: false, 3: true, 4: true, 5: true, 6: true, 7: false, 8: false} {
		proxy := rawServer(t, func(n int, conn net.Conn) {
			in := bufio.NewReader(conn)
			_, _ = in.Discard(3) // version 5, one method, no authentication
			_, _ = conn.Write([]byte{5, 0})
			_, _ = in.Discard(10) // CONNECT to an IPv4 address
			if n == 1 {
				_, _ = conn.Write([]byte{5, code, 0, 1, 0, 0, 0, 0, 0, 0})
				return
			}
			_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
			relay(conn, s.Listener.Addr().String())
		})
		base := pool(t)
		base.Proxy = http.ProxyURL(&url.URL{Scheme: "socks5", Host: proxy})
		equal(t, fmt.Sprint("reply ", code, " is retried"), fetch(newRig(base, quick()), post(t, s.URL)).status == 200, passes)
	}
}

func TestLocalShortageIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, errno := range []syscall.Errno{syscall.ENOBUFS, syscall.EMFILE, syscall.EADDRNOTAVAIL, 10055, 10048} {
			err := &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", errno)}
			equal(t, errno.Error(), retried(quick(), post(t, mockURL), traced(false, fail(err))), true)
		}
	})
}

// Which error each worker sees is a race, so the connection is reset many times.
func TestWorkersOutliveResetsOfTheirSharedConnection(t *testing.T) {
	t.Parallel()
	data := content(40_000, 1)
	var current atomic.Pointer[net.TCPConn]
	var count atomic.Int32
	s := serve(t, true, func(w http.ResponseWriter, r *http.Request) {
		if n := count.Add(1); n%40 == 0 {
			_ = current.Load().SetLinger(0)
			current.Load().Close()
		}
		_, _ = io.Copy(io.Discard, r.Body)
		file(data, "ETag", `"a"`)(w, r)
	})
	url := "https://" + rawServer(t, func(_ int, conn net.Conn) {
		current.Store(conn.(*net.TCPConn))
		relay(conn, s.Listener.Addr().String())
	})
	p := quick()
	p.MaxAttempts = 50
	tr := &rebound.Transport{Base: s.Client().Transport, Policy: p, DisableThrottle: true}
	s.Client().Transport.(*http.Transport).MaxConnsPerHost = 1
	var wg sync.WaitGroup
	for worker := range 16 {
		wg.Go(func() {
			for range 40 {
				req := get(t, url)
				if worker%2 == 0 {
					req = request(t.Context(), "GET", url, strings.NewReader(data))
				}
				// A GET with a body is retried but not resumed.
				if got := fetch(tr, req); got.status != 200 || worker%2 == 1 && got.body != data {
					t.Errorf("got status %d and error %v", got.status, got.err)
					return
				}
			}
		})
	}
	wg.Wait()
}
