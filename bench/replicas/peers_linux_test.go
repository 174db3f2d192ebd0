package replicas

import (
	"cmp"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/rebound/rebound"
)

// limits are the same for all who can use them. So are five attempts.
type limits struct {
	call, attempt time.Duration
	firstWait     time.Duration
}

type contender struct {
	name string
	// connect returns a client, and the URL at which it reaches the fleet.
	connect func(*testing.T, *fleet, limits) (*http.Client, string)
}

var contenders = []contender{
	{"rebound", withRebound(false)},
	{"rebound, Balance", withRebound(true)},
	{"net/http", func(t *testing.T, f *fleet, l limits) (*http.Client, string) {
		return &http.Client{Transport: newBase(t, f, l)}, f.url()
	}},
	{"go-retryablehttp", func(t *testing.T, f *fleet, l limits) (*http.Client, string) {
		c := retryablehttp.NewClient()
		c.HTTPClient = &http.Client{Transport: newBase(t, f, l), Timeout: l.attempt}
		c.RetryWaitMin, c.Logger = l.firstWait, nil
		return c.StandardClient(), f.url()
	}},
	{"haproxy", withHaproxy},
}

// newBase gives every Go client NewClient's idle pool and HTTP/2 pings.
func newBase(t *testing.T, f *fleet, l limits) *http.Transport {
	base := rebound.NewClient(rebound.Policy{AttemptTimeout: l.attempt}).Transport.(*rebound.Transport).Base.(*http.Transport)
	base.DialContext, base.Proxy, base.TLSClientConfig = f.dial, nil, f.trust()
	t.Cleanup(base.CloseIdleConnections)
	return base
}

func withRebound(balance bool) func(*testing.T, *fleet, limits) (*http.Client, string) {
	return func(t *testing.T, f *fleet, l limits) (*http.Client, string) {
		return &http.Client{Transport: &rebound.Transport{
			Base:   &rebound.Pool{Base: newBase(t, f, l), Lookup: f.lookup},
			Policy: rebound.Policy{AttemptTimeout: l.attempt, BaseDelay: l.firstWait, Balance: balance},
		}}, f.url()
	}
}

const haproxyConfig = `
global
    maxconn 1000

defaults
    mode http
    timeout client 30s
    timeout connect %[1]dms
    timeout server %[1]dms
    timeout check %[1]dms

frontend local
    bind fd@3
    default_backend replicas

backend replicas
    balance leastconn
    http-reuse always
    retries 4
    retry-on all-retryable-errors
    option redispatch 1
    option httpchk GET %[2]s
    default-server ssl ca-file ca.pem sni str(%[3]s) alpn %[4]s check check-alpn %[4]s inter %[5]dms fastinter 100ms observe layer7 error-limit 3 on-error mark-down
`

// withHaproxy runs it as a sidecar: the client speaks plain HTTP/1.1 to it, and
// it speaks the fleet's protocol over TLS.
func withHaproxy(t *testing.T, f *fleet, l limits) (*http.Client, string) {
	program, _ := exec.LookPath("haproxy")
	program, err := exec.LookPath(cmp.Or(program, "/usr/sbin/haproxy"))
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	must(t, err)

	var config strings.Builder
	alpn := map[int]string{1: "http/1.1", 2: "h2"}[f.proto]
	fmt.Fprintf(&config, haproxyConfig, l.attempt.Milliseconds(), healthPath, name, alpn, 2*l.attempt.Milliseconds())
	for i, r := range f.replicas {
		fmt.Fprintf(&config, "    server replica%d %s:%s\n", i, r.addr, f.port)
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "haproxy.cfg"), []byte(config.String()), 0o600))
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.replicas[0].Certificate().Raw})
	must(t, os.WriteFile(filepath.Join(dir, "ca.pem"), ca, 0o600))

	// It inherits a socket that already listens, so there is no start to wait for.
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	socket, err := listener.File()
	must(t, err)
	defer socket.Close()

	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), program, "-db", "-f", "haproxy.cfg")
	cmd.Dir, cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = dir, []*os.File{socket}, &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Log(output.String())
		}
	})
	return &http.Client{Transport: newBase(t, f, l)}, "http://" + listener.Addr().String()
}

// A caller is a contender in front of a fleet of its own.
type caller struct {
	*fleet
	// get reports whether a call got a 200 within its limit.
	get func() bool
}

func (c contender) start(t *testing.T, proto int, l limits) caller {
	f := newFleet(t, proto)
	client, url := c.connect(t, f, l)
	t.Cleanup(client.CloseIdleConnections)
	return caller{f, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), l.call)
		defer cancel()
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return false
		}
		resp, err := client.Do(req)
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		_, err = io.Copy(io.Discard, resp.Body)
		return err == nil && resp.StatusCode == http.StatusOK
	}}
}
