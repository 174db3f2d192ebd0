package proxies

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"text/template"
	"time"
)

// A program is a proxy's way to be run in the foreground, from its config's folder.
type program struct {
	name, debianPackage, config string
	args                        []string
	reload                      syscall.Signal
}

var (
	nginx   = &program{"nginx", "nginx-light", "nginx.conf", []string{"-p", ".", "-c", "nginx.conf", "-e", "stderr"}, syscall.SIGHUP}
	haproxy = &program{"haproxy", "haproxy", "haproxy.cfg", []string{"-W", "-db", "-f", "haproxy.cfg"}, syscall.SIGUSR2}

	// varnish has no TLS, and takes as arguments what the others have in their config.
	varnish = &program{"varnishd", "varnish", "varnish.vcl", []string{
		"-F", "-j", "none", "-T", "none", "-s", "malloc,16m", "-l", "1m",
		"-p", "feature=+http2", "-p", "thread_pools=1",
		"-p", "timeout_idle=60", // by default it closes a connection just as its own Retry-After ends
	}, 0}

	// balancer is haproxy in TCP mode.
	balancer = &program{"haproxy", "haproxy", "balancer.cfg", []string{"-W", "-db", "-f", "balancer.cfg"}, syscall.SIGUSR2}
)

func (p *program) path(t *testing.T) string {
	// Debian leaves /usr/sbin out of a normal user's PATH.
	for _, name := range []string{p.name, "/usr/sbin/" + p.name} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("%s is missing: apt-get install %s", p.name, p.debianPackage)
	return ""
}

// settings fill in a config from testdata.
type settings struct {
	Listen, Backend string
	Backends        []string      // the balancer's
	Generation      int           // in every answer, to show that a reload has happened
	Timeout         time.Duration // for the backend's answer
	Rate, Burst     int           // of nginx's limit_req
	Plain           bool          // nginx has no TLS
	Counted         bool          // nginx logs a line for each request
	AtOnce          int           // nginx refuses more requests than this, and haproxy queues them for a second
	OldUpstream     bool          // nginx speaks HTTP/1.0 to the backend
	MaxRequests     int           // on one connection to nginx
	MaxStreams      int           // at once, on one connection to haproxy
	Files           bool          // nginx serves its folder "files"
	Trickle         bool          // and all but stops after the start of each
	Redial          bool          // haproxy tries a dead backend for three seconds, as by default
	FreshUpstream   bool          // Varnish reuses no connection to the backend
}

// A proxy is one running program.
type proxy struct {
	t        *testing.T
	program  *program
	settings settings
	dir      string
	roots    *x509.CertPool

	cmd *exec.Cmd // nil while it is stopped
}

func startProxy(t *testing.T, program *program, s settings) *proxy {
	s.Listen, s.Timeout = reservePort(t), cmp.Or(s.Timeout, patience)
	p := &proxy{t: t, program: program, settings: s, dir: t.TempDir()}
	p.writeCertificate()
	p.writeConfig()
	t.Cleanup(p.stop)
	p.start()
	return p
}

// writeCertificate borrows httptest's, which is valid for loopback.
func (p *proxy) writeCertificate() {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(p.t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	must(p.t, os.WriteFile(filepath.Join(p.dir, "cert.pem"), text, 0o600))
	p.roots = x509.NewCertPool()
	p.roots.AddCert(lender.Certificate())
}

func (p *proxy) writeConfig() {
	config, err := template.ParseFiles(filepath.Join("testdata", p.program.config))
	must(p.t, err)
	var text bytes.Buffer
	must(p.t, config.Execute(&text, p.settings))
	must(p.t, os.WriteFile(filepath.Join(p.dir, p.program.config), text.Bytes(), 0o600))
}

func (p *proxy) url() string {
	if p.program == varnish || p.settings.Plain {
		return "http://" + p.settings.Listen
	}
	return "https://" + p.settings.Listen
}

func (p *proxy) start() {
	cmd := exec.Command(p.program.path(p.t), p.program.args...)
	if p.program == varnish {
		cmd.Args = append(cmd.Args, "-a", p.settings.Listen, "-n", filepath.Join(p.dir, "state"), "-f", filepath.Join(p.dir, varnish.config))
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, p.t.Output(), p.t.Output()
	// A group lets stop reach the workers; Pdeathsig covers a test binary that dies.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	must(p.t, cmd.Start())
	p.cmd = cmd
	await(p.t, p.program.name+" to listen", func() bool {
		conn, err := net.DialTimeout("tcp", p.settings.Listen, time.Second)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

// stop sends SIGTERM, on which the programs drop the requests in flight.
func (p *proxy) stop() {
	if p.cmd == nil {
		return
	}
	group := -p.cmd.Process.Pid
	_ = syscall.Kill(group, syscall.SIGTERM)
	_ = syscall.Kill(group, syscall.SIGCONT) // in case it is frozen
	kill := time.AfterFunc(5*time.Second, func() { _ = syscall.Kill(group, syscall.SIGKILL) })
	defer kill.Stop()
	_ = p.cmd.Wait() // also for the workers, which hold the output pipe
	p.cmd = nil
}

// signal reaches the program and its workers.
func (p *proxy) signal(s syscall.Signal) { must(p.t, syscall.Kill(-p.cmd.Process.Pid, s)) }

// reload changes gracefully to the next generation's config. It repeats the
// signal until that is live, in case the last reload was still under way.
func (p *proxy) reload(live func() bool) {
	p.settings.Generation++
	p.writeConfig()
	var signalled time.Time
	await(p.t, p.program.name+" to reload", func() bool {
		if time.Since(signalled) > 3*time.Second {
			must(p.t, p.cmd.Process.Signal(p.program.reload))
			signalled = time.Now()
		}
		return live()
	})
}
