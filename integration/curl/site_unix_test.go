//go:build unix

package curl

import (
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"mime"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A site is the servers of one line. They answer alike, and share one log.
type site struct {
	keys                             keys
	plain, other, proxy, tls, oldTLS *httptest.Server
	untrusted                        *httptest.Server
	socket, down                     string
	trouble                          atomic.Pointer[trouble] // nil while all is well

	mu       sync.Mutex
	requests []string
}

func newSite(t *testing.T, keys, strange keys) *site {
	s := &site{keys: keys, down: refusing(t)}
	server := func(name string) *httptest.Server {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			before := s.note(name, r)
			w.Header()["Date"] = nil
			if trouble := s.trouble.Load(); trouble != nil && trouble.answer != nil && r.URL.Path != landing {
				trouble.answer(w, r)
				return
			}
			s.answer(w, r, before)
		}))
		server.Config.ErrorLog = log.New(io.Discard, "", 0) // some handshakes are meant to fail
		t.Cleanup(server.Close)
		return server
	}
	s.plain, s.other, s.proxy, s.tls, s.oldTLS = server("plain"), server("other"), server("proxy"), server("tls"), server("old TLS")
	s.tls.TLS = &tls.Config{Certificates: []tls.Certificate{keys.pair}, ClientAuth: tls.RequestClientCert, NextProtos: []string{"h2", "http/1.1"}}
	s.oldTLS.TLS = &tls.Config{Certificates: []tls.Certificate{keys.pair}, MaxVersion: tls.VersionTLS12}
	s.untrusted = server("untrusted")
	s.untrusted.TLS = &tls.Config{Certificates: []tls.Certificate{strange.pair}}

	dir, err := os.MkdirTemp("", "curl") //nolint:usetesting // the path of a socket has to be short
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	s.socket = filepath.Join(dir, "sock")
	unix := server("socket")
	unix.Listener.Close()
	unix.Listener, err = net.Listen("unix", s.socket)
	must(t, err)

	for _, server := range []*httptest.Server{s.plain, s.other, s.proxy, unix} {
		server.Start()
	}
	s.tls.StartTLS()
	s.oldTLS.StartTLS()
	s.untrusted.StartTLS()
	return s
}

func port(server *httptest.Server) string {
	return fmt.Sprint(server.Listener.Addr().(*net.TCPAddr).Port)
}

func (s *site) variables() []string {
	variables := []string{
		"U=" + s.plain.URL, "PORT=" + port(s.plain), "OTHER=" + s.other.URL, "PROXY=" + s.proxy.URL,
		"S=" + s.tls.URL, "SPORT=" + port(s.tls), "OLD=" + s.oldTLS.URL, "SOCK=" + s.socket,
		"CERT=" + s.keys.cert, "KEY=" + s.keys.key, "BOTH=" + s.keys.both, "DOWN=http://127.0.0.1:" + s.down,
	}
	if trouble := s.trouble.Load(); trouble != nil && trouble.variables != nil {
		return append(variables, trouble.variables(s)...) // the last value counts
	}
	return variables
}

// neutral evens out what differs from one curl to the next, or is listed as a difference.
var neutral = []struct {
	match *regexp.Regexp
	with  string
}{
	{regexp.MustCompile(`User-Agent: (curl|rebound)/.*`), "User-Agent: its own"},
	{regexp.MustCompile(`(Accept-Encoding: deflate, gzip).*`), "$1"},
	{regexp.MustCompile(`(Cookie: [^;]*;) ?`), "$1"},
	{regexp.MustCompile(`(?m)^Connection: close\r\n`), ""},
	{regexp.MustCompile(`(?m)^(Expect|Proxy-Connection|Content-Length): .*\n`), ""},
}

var escape = regexp.MustCompile(`%[0-9a-f]{2}`)

// note logs a request, and returns how many came before it.
func (s *site) note(server string, r *http.Request) int {
	var entry strings.Builder
	fmt.Fprintln(&entry, server, r.Proto, r.Method, r.Host, escape.ReplaceAllStringFunc(r.RequestURI, strings.ToUpper))
	if r.TLS != nil {
		fmt.Fprintln(&entry, tls.VersionName(r.TLS.Version), r.TLS.ServerName, "client certificates:", len(r.TLS.PeerCertificates))
	}
	_ = r.Header.Write(&entry)
	text := entry.String()
	for _, n := range neutral {
		text = n.match.ReplaceAllString(text, n.with)
	}
	body, _ := io.ReadAll(r.Body)
	text += string(body)
	if _, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); params["boundary"] != "" {
		text = strings.ReplaceAll(text, params["boundary"], "BOUNDARY")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, text)
	return len(s.requests) - 1
}

func (s *site) takeRequests() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	log := strings.Join(s.requests, "\n\n")
	s.requests = nil
	return log
}

const content = "abcdefghijklmnopqrstuvwxyz\n"

// answer serves the routes that testdata/lines.sh lists.
func (s *site) answer(w http.ResponseWriter, r *http.Request, before int) {
	header := w.Header()
	header.Set("Content-Type", "text/plain")
	header.Set("X-Request-Id", "r-1")
	route, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	status, _ := strconv.Atoi(rest)
	switch route {
	case "flaky":
		if before > 0 {
			break
		}
		fallthrough
	case "status":
		w.WriteHeader(status)
		fmt.Fprintln(w, "status", status)
		return
	case "to":
		header.Set("Location", cmp.Or(r.URL.Query().Get("url"), "/file.txt"))
		w.WriteHeader(status)
		fmt.Fprintln(w, "moved")
		return
	case "named":
		header.Set("Content-Disposition", "attachment; filename="+r.URL.Query().Get("as"))
	case "packed":
		pack(w, rest)
		return
	case "chunked":
		fmt.Fprint(w, content)
		w.(http.Flusher).Flush()
		return
	case "hang":
		if rest == "once" && before > 0 {
			break
		}
		<-r.Context().Done()
		return
	case "stall":
		if before > 0 {
			break
		}
		fmt.Fprint(w, content[:5])
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		return
	}
	header.Set("Etag", `"v1"`)
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
}

func pack(w http.ResponseWriter, coding string) {
	w.Header().Set("Content-Encoding", coding)
	var packer io.WriteCloser = gzip.NewWriter(w)
	if coding == "deflate" {
		packer = zlib.NewWriter(w)
	}
	fmt.Fprint(packer, strings.Repeat(content, 20))
	packer.Close()
}
