package replicas

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// processEnv holds a processSpec, and turns the test binary into a replica.
const processEnv = "REBOUND_TEST_REPLICA"

type processSpec struct {
	Addr     netip.AddrPort
	Host     string
	Proto    int
	Identity []byte
	Ledger   string // the file in which all replicas note each request that they apply
}

// The orders that a process reads from its standard input.
const (
	drain = "drain" // finish the requests under way, and exit
	crash = "crash" // die between applying the next plain POST and answering it
)

func runProcess(encoded string) {
	var spec processSpec
	check(json.Unmarshal([]byte(encoded), &spec))
	ledger, err := os.OpenFile(spec.Ledger, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(err)
	var doomed atomic.Bool
	die := func() { check(syscall.Kill(os.Getpid(), syscall.SIGKILL)) }
	server, err := serve(spec.Addr, spec.Host, spec.Proto, spec.Identity, func(w http.ResponseWriter, req *http.Request) {
		id := req.URL.Path
		body, err := io.ReadAll(req.Body)
		if err != nil || req.Method == http.MethodPost && string(body) != id {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_, err = fmt.Fprintln(ledger, id)
		check(err)
		if doomed.Load() && strings.HasPrefix(id, string(plainPost)) {
			die()
		}
		// Longer than the gap between calls of a kind, so that an exit meets some of each.
		time.Sleep(4 * callEvery)
	})
	check(err)
	fmt.Println("ready")
	// The input also ends if the test dies, so no process outlives it.
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		if orders.Text() == drain {
			check(server.Shutdown(context.Background()))
			return
		}
		doomed.Store(true)
		time.AfterFunc(10*time.Second, die) // the calls may have moved on meanwhile
	}
}

type process struct {
	orders io.Writer
	exited chan struct{}
	err    error // set once it has exited
}

// spawn returns once the process listens at addr.
func (r *rig) spawn(addr netip.Addr, ledger string) *process {
	spec, err := json.Marshal(processSpec{netip.AddrPortFrom(addr, r.port), r.host(), r.proto, identity, ledger})
	must(r.t, err)
	self, err := os.Executable()
	must(r.t, err)
	ctx, kill := context.WithTimeout(r.t.Context(), 3*patience)
	r.t.Cleanup(kill)
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), processEnv+"="+string(spec), "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	cmd.Stderr = os.Stderr
	p := &process{exited: make(chan struct{})}
	p.orders, err = cmd.StdinPipe()
	must(r.t, err)
	out, err := cmd.StdoutPipe()
	must(r.t, err)
	must(r.t, cmd.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	r.t.Cleanup(func() { <-p.exited })
	must(r.t, err)
	return p
}

// stop gives p an order, and waits for it to exit accordingly.
func (r *rig) stop(p *process, order string) {
	_, err := fmt.Fprintln(p.orders, order)
	must(r.t, err)
	select {
	case <-p.exited:
	case <-time.After(patience):
		r.t.Fatalf("a replica did not %s", order)
	}
	if (p.err != nil) != (order == crash) {
		r.t.Fatalf("a replica that was told to %s exited with %v", order, p.err)
	}
}
