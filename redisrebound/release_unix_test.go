//go:build unix

package redisrebound_test

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// release holds the source of the library and the Store at commit b2abde1, without
// their tests. It is a file so that a shallow clone has it too. `git archive` made it.
const release = "testdata/b2abde1.tar.gz"

// buildRelease returns today's worker, built on the release's code.
func buildRelease(t *testing.T) string {
	dir := t.TempDir()
	module, program := filepath.Join(dir, "redisrebound"), filepath.Join(dir, "worker")
	for _, args := range [][]string{
		{"tar", "-xzf", release, "-C", dir},
		{"cp", "worker_unix_test.go", "server_unix_test.go", module},
		{"go", "-C", module, "test", "-c", "-vet=off", "-trimpath", "-o", program},
	} {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
	}
	return program
}

// During a deploy, half of a fleet runs the last release.
func TestOldAndNewProcessesShareOneRateAndOnePause(t *testing.T) {
	old := buildRelease(t)
	f := startFleet(t, old, old)
	f.wantOneFairRate()
	t.Log("an old process is refused")
	f.wantOnePause(0)
	t.Log("a new process is refused")
	f.wantOnePause(processes - 1)
}
