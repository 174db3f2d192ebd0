//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// detach hides the terminal that the tests may be run from.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

func (b *syncBuffer) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("the output %q", text), func() bool { return strings.Contains(b.String(), text) })
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for due := time.Now().Add(testTimeout); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(due) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// shell runs a script in which $REBOUND is the command.
func shell(t *testing.T, script string, args ...string) *process {
	return program(t, "sh", append([]string{"-c", script, "sh"}, args...)...)
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}
