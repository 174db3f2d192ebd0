//go:build !race

// The race detector would make this take a minute, and it makes one call at a time.

package targets

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/rebound/rebound"
)

func TestCrawlKeepsFewConnections(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var open atomic.Int32
		addrs := []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("192.0.2.3")}
		tr := &rebound.Transport{Policy: rebound.Policy{Balance: true}, Base: &rebound.Pool{
			Lookup: func(context.Context, string, string) ([]netip.Addr, error) { return addrs, nil },
			Base: &http.Transport{MaxIdleConns: 500, DialContext: func(context.Context, string, string) (net.Conn, error) {
				near, far := net.Pipe()
				open.Add(1)
				go func() {
					defer open.Add(-1)
					for buf := make([]byte, 256); ; _, _ = io.WriteString(far, "HTTP/1.1 204 No Content\r\n\r\n") {
						if _, err := far.Read(buf); err != nil {
							return
						}
					}
				}()
				return connTo{near, addrs[0]}, nil
			}},
		}}
		const names = 50_000
		for i := range names {
			crawl := func() {
				req, _ := http.NewRequest(http.MethodGet, fmt.Sprintf("http://%d.test/", i), nil)
				resp, err := tr.RoundTrip(req)
				equal(t, "error", err, nil)
				_ = resp.Body.Close()
			}
			crawl()
			for pages := 0; i%50 == 0 && pages < 6; pages++ { // enough to be spread
				crawl()
				synctest.Wait()
			}
		}
		synctest.Wait()
		between(t, "open connections", int(open.Load()), 501, 1500)
		tr.CloseIdleConnections()
		synctest.Wait()
		equal(t, "after CloseIdleConnections", open.Load(), 0)
	})
}

// connTo is a connection that says where it goes.
type connTo struct {
	net.Conn
	addr netip.Addr
}

func (c connTo) RemoteAddr() net.Addr { return &net.TCPAddr{IP: c.addr.AsSlice()} }
