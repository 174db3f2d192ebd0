//go:build unix

package curl

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
)

// A trouble is something that goes wrong for every request of a line.
type trouble struct {
	name      string
	flags     string                 // added to the line's
	answer    http.HandlerFunc       // of all servers, except at landing
	variables func(s *site) []string // which lead to other servers
}

const (
	landing = "/landing"
	cutBody = "the start of a bo"
)

var troubles = []trouble{
	{name: "404", answer: status(http.StatusNotFound)},
	{name: "500", answer: status(http.StatusInternalServerError)},
	{name: "302", answer: moved},
	{name: "302 with -L", flags: "-L", answer: moved},
	{name: "a cut body", answer: cut},
	{name: "a refused connection", variables: func(s *site) []string {
		plain, secure := "http://127.0.0.1:"+s.down, "https://127.0.0.1:"+s.down
		return []string{
			"U=" + plain, "OTHER=" + plain, "PROXY=" + plain, "S=" + secure, "OLD=" + secure,
			"PORT=" + s.down, "SPORT=" + s.down, "SOCK=" + s.socket + ".gone",
		}
	}},
	{name: "a bad certificate", variables: func(s *site) []string {
		url := s.untrusted.URL
		// The bundle saves each run from reading the system's.
		return []string{"U=" + url, "S=" + url, "OLD=" + url, "SPORT=" + port(s.untrusted), "CURL_CA_BUNDLE=" + s.keys.cert}
	}},
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		fmt.Fprintln(w, "status", code)
	}
}

func moved(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Location", landing)
	status(http.StatusFound)(w, r)
}

func cut(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "100")
	fmt.Fprint(w, cutBody)
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

// refusing returns a port that is taken, and not listened on.
func refusing(t *testing.T) string {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	must(t, err)
	t.Cleanup(func() { _ = syscall.Close(fd) })
	must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	addr, err := syscall.Getsockname(fd)
	must(t, err)
	return fmt.Sprint(addr.(*syscall.SockaddrInet4).Port)
}
