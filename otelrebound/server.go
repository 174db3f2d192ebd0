package otelrebound

import (
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
)

const (
	// maxServers is how many get labels of their own, for each RoundTripper.
	maxServers = 100

	maxAddress = 255 // as in the DNS
)

// A server is a host and a port, which is zero if it is not known.
type server struct {
	address string
	port    uint16
	implied bool // the port is the scheme's default
}

var defaultPorts = map[string]uint16{"http": 80, "https": 443}

var otherServer = server{address: other}

// serverOf accepts any URL, and nil. One label that is not UTF-8 would fail a whole export.
func serverOf(u *url.URL) server {
	if u == nil {
		return otherServer
	}
	address := u.Hostname()
	if address == "" || len(address) > maxAddress || !utf8.ValidString(address) {
		return otherServer
	}
	s := server{address: strings.ToLower(address)}
	if u.Port() == "" {
		s.port = defaultPorts[u.Scheme]
	} else if port, err := strconv.ParseUint(u.Port(), 10, 16); err == nil {
		s.port = uint16(port)
	}
	s.implied = s.port == defaultPorts[u.Scheme]
	return s
}

func (s server) attributes() []attribute.KeyValue {
	attrs := []attribute.KeyValue{semconv.ServerAddress(s.address)}
	if s.port != 0 {
		attrs = append(attrs, semconv.ServerPort(int(s.port)))
	}
	return attrs
}

// String returns s as a URL's Host, without a default port.
func (s server) String() string {
	if s.implied {
		s.port = 0
	}
	return strings.TrimSuffix(net.JoinHostPort(s.address, strconv.Itoa(int(s.port))), ":0")
}

// A serverSet holds the first maxServers that it meets. It forgets none, since
// an exporter does not forget their series.
type serverSet struct {
	mu    sync.Mutex
	known map[server]server
}

// admit returns s if it is in the set or there is room for it, or else otherServer.
func (set *serverSet) admit(s server) server {
	set.mu.Lock()
	defer set.mu.Unlock()
	if known, ok := set.known[s]; ok {
		return known
	}
	if len(set.known) == maxServers {
		return otherServer
	}
	if set.known == nil {
		set.known = map[server]server{}
	}
	s.address = strings.Clone(s.address) // or it would keep its whole URL alive
	set.known[s] = s
	return s
}
