package sender

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/urls"
)

// Facts are what is known of one attempt. Each time counts from its start, and
// is zero for a step that it did not need or did not reach.
type Facts struct {
	LookedUp, Connected, Secured, Ready, FirstByte time.Duration

	Local, Remote net.Addr // nil without a connection
	Reused        bool
	HeadSize      int // of the request, as HTTP/1.1 would write it
}

// A Record follows one attempt, and shows it for -v.
type Record struct {
	Start time.Time
	req   *http.Request
	out   *console.Console // nil without -v

	mu     sync.Mutex
	facts  Facts
	fields []field // of the request, until all are written
	http2  bool
}

type field struct{ name, value string }

// Facts returns what is known so far.
func (r *Record) Facts() Facts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.facts
}

func (r *Record) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		DNSDone:              func(httptrace.DNSDoneInfo) { r.mark(&r.facts.LookedUp, nil) },
		ConnectDone:          r.connectDone,
		TLSHandshakeDone:     func(_ tls.ConnectionState, err error) { r.mark(&r.facts.Secured, err) },
		GotFirstResponseByte: func() { r.mark(&r.facts.FirstByte, nil) },
		GotConn:              r.gotConn,
		WroteHeaderField:     r.wroteField,
		WroteHeaders:         r.wroteHead,
	}
}

func (r *Record) mark(step *time.Duration, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		*step = time.Since(r.Start)
	}
}

// connectDone notes the address, since a failed handshake never gets to gotConn.
func (r *Record) connectDone(_, address string, err error) {
	r.mark(&r.facts.Connected, err)
	r.mu.Lock()
	defer r.mu.Unlock()
	if remote, bad := netip.ParseAddrPort(address); err == nil && bad == nil && r.facts.Remote == nil {
		r.facts.Remote = net.TCPAddrFromAddrPort(remote)
	}
}

func (r *Record) gotConn(info httptrace.GotConnInfo) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.facts.Ready, r.facts.Reused = time.Since(r.Start), info.Reused
	r.facts.Local, r.facts.Remote = info.Conn.LocalAddr(), info.Conn.RemoteAddr()
	r.fields, r.http2 = nil, false
	if r.out != nil && !info.Reused {
		r.out.Print(fmt.Sprintf("* Connected to %v", r.facts.Remote))
	}
}

func (r *Record) wroteField(name string, values []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if name == ":authority" {
		name, r.http2 = "Host", true
	}
	for _, value := range values {
		if !strings.HasPrefix(name, ":") {
			r.fields = append(r.fields, field{name, value})
		}
	}
}

// wroteHead deals with the fields that were written since it was last called.
func (r *Record) wroteHead() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.fields) == 0 {
		return
	}
	proto := "HTTP/1.1"
	if r.http2 {
		proto = "HTTP/2"
	}
	first := r.req.Method + " " + urls.Target(r.req.URL) + " " + proto
	r.facts.HeadSize = len(first + "\r\n\r\n")
	r.show("> ", maskURL(first))
	for _, f := range r.fields {
		r.facts.HeadSize += len(f.name + ": " + f.value + "\r\n")
		r.show("> ", f.name+": "+mask(f.name, f.value))
	}
	r.show("> ", "")
	r.fields = nil
}

func (r *Record) answered(resp *http.Response) {
	if r.out == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	lines := Head(resp)
	r.show("< ", lines[0])
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		r.show("< ", name+": "+mask(name, value))
	}
	r.show("< ", "")
}

func (r *Record) show(prefix, line string) {
	if r.out != nil {
		r.out.Print(prefix + line)
	}
}
