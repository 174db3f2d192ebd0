//go:build unix

package redisrebound_test

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// testTimeout ends a wait for what should have happened long before.
const testTimeout = time.Minute

// A server is a redis-server that lasts as long as its test.
type server struct {
	t      *testing.T
	dir    string
	args   []string
	cmd    *exec.Cmd // nil while it is down
	output bytes.Buffer
	client *redis.Client
}

// startServer listens on a Unix socket, which nobody can take while it restarts.
func startServer(t *testing.T, args ...string) *server {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		const advice = "no redis-server: install Redis (Debian: apt-get install redis-server)"
		if os.Getenv("CI") == "true" {
			t.Fatal(advice)
		}
		t.Skip(advice)
	}
	dir, err := os.MkdirTemp("", "redis") //nolint:usetesting // TempDir's path can be too long for a socket
	must(t, err)
	s := &server{t: t, dir: dir}
	s.args = append([]string{"--port", "0", "--unixsocket", s.socket(), "--dir", dir, "--save", ""}, args...)
	s.client = connect(s.socket())
	t.Cleanup(func() {
		_ = s.client.Close()
		if s.kill(); t.Failed() {
			t.Logf("redis-server said:\n%s", &s.output)
		}
		_ = os.RemoveAll(dir)
	})
	s.start()
	return s
}

func connect(socket string) *redis.Client {
	return redis.NewClient(&redis.Options{Network: "unix", Addr: socket})
}

func (s *server) socket() string { return filepath.Join(s.dir, "socket") }

func (s *server) start() {
	cmd := exec.Command("redis-server", s.args...)
	cmd.Stdout, cmd.Stderr = &s.output, &s.output
	must(s.t, cmd.Start())
	s.cmd = cmd
	await(s.t, "redis-server to listen", func() bool {
		conn, err := net.Dial("unix", s.socket())
		return err == nil && conn.Close() == nil
	})
}

func (s *server) kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

func (s *server) freeze() { must(s.t, s.cmd.Process.Signal(syscall.SIGSTOP)) }
func (s *server) thaw()   { must(s.t, s.cmd.Process.Signal(syscall.SIGCONT)) }

func (s *server) keys() []string {
	keys, err := s.client.Keys(s.t.Context(), "*").Result()
	must(s.t, err)
	return keys
}

// startCluster shares the slots among three servers.
func startCluster(t *testing.T) (*redis.ClusterClient, []*server) {
	const size, slots = 3, 16384
	ctx := t.Context()
	var nodes []*server
	var addrs []string
	for i := range size {
		port, bus := freePorts(t)
		node := startServer(t, "--bind", "127.0.0.1", "--port", port, "--cluster-port", bus,
			"--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1")
		must(t, node.client.ClusterAddSlotsRange(ctx, i*slots/size, (i+1)*slots/size-1).Err())
		for _, other := range nodes {
			must(t, other.client.Do(ctx, "cluster", "meet", "127.0.0.1", port, bus).Err())
		}
		nodes, addrs = append(nodes, node), append(addrs, "127.0.0.1:"+port)
	}
	for _, node := range nodes {
		await(t, "the cluster to form", func() bool {
			return strings.Contains(node.client.ClusterInfo(ctx).Val(), "cluster_state:ok")
		})
	}
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs})
	t.Cleanup(func() { _ = client.Close() })
	return client, nodes
}

func freePorts(t *testing.T) (string, string) {
	var ports [2]string
	for i := range ports {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer l.Close() // not sooner, or both could be the same
		ports[i] = strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
	}
	return ports[0], ports[1]
}

func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	for !happened() {
		if ctx.Err() != nil {
			t.Fatalf("waited %v for %s", testTimeout, what)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
