//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
)

// A terminal runs a process in its foreground.
type terminal struct {
	*process
	keys   *os.File
	screen syncBuffer
}

func inTerminal(p *process) *terminal {
	p.t.Helper()
	p.Stdout, p.Stderr = nil, nil
	keys, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Rows: 24, Cols: 80})
	must(p.t, err)
	p.t.Cleanup(func() { keys.Close() })
	term := &terminal{process: p, keys: keys}
	go func() { _, _ = io.Copy(&term.screen, keys) }()
	return term
}

func (term *terminal) answers(prompt, keys string) {
	term.t.Helper()
	term.screen.await(term.t, prompt)
	_, err := io.WriteString(term.keys, keys)
	must(term.t, err)
}

func TestAPromptWorksOnEachAttempt(t *testing.T) {
	t.Parallel()
	term := inTerminal(execSh(t, "--attempt-timeout 1m", `printf "word $n? "; read word </dev/tty; [ "$word" = right ]`))
	term.answers("word 1?", "wrong\n")
	term.answers("word 2?", "right\n")
	term.exits(0).ran(2)
}

func TestCtrlCReachesTheCommandOnceAndStopsTheScript(t *testing.T) {
	t.Parallel()
	// The command outlasts the first signal, so that a second would be counted.
	term := inTerminal(execSh(t, "", `trap 'echo INT >>signals' INT; sleep 60 & echo ready; wait; sleep 0.3; exit 1`))
	term.answers("ready", "\x03")
	term.exits(-1).holds("signals", "INT\n").ran(1)
	equal(t, "cause of death", term.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGINT)
}

func TestATimeoutAtAPasswordPromptRestoresEcho(t *testing.T) {
	t.Parallel()
	term := inTerminal(shell(t, `stty -g >before; $REBOUND exec --budget 0.5 -- sh -c 'stty -echo; read word'; stty -g >after`))
	before, err := os.ReadFile(term.exits(0).path("before"))
	must(t, err)
	term.holds("after", string(before))
}

func TestOnlyALongTransferToAFileShowsABar(t *testing.T) {
	t.Parallel()
	slow := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "17")
		for range 15 {
			_, _ = io.WriteString(w, "x")
			w.(http.Flusher).Flush()
			time.Sleep(console.BarDelay / 8)
		}
		_, _ = io.WriteString(w, "\r\n")
	}
	url := serve(t, slow).URL
	const script = `$REBOUND "$@"; echo "done $?"`
	piped := command(t, "curl", "-#", "-o", "f", url).start()
	silent, shown := inTerminal(shell(t, script, "-s", "-o", "f", url)), inTerminal(shell(t, script, url))
	saved, plain := inTerminal(shell(t, script, "-o", "f", url)), inTerminal(shell(t, script, "--no-progress-meter", "-o", "f", url))

	for _, term := range []*terminal{saved, silent, shown, plain} {
		term.screen.await(t, "done 0")
		equal(t, "a bar for "+strings.Join(term.Args[4:], " "), strings.Contains(term.screen.String(), "receiving"), term == saved)
		term.exits(0)
	}
	equal(t, "stderr as a pipe", piped.exits(0).stderr.String(), "")
}

func TestAHeaderCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(200, "", "X-Note", "a\u009b2Jb"))
	for _, flag := range []string{"-i", "-D-", "-w%header{x-note}"} {
		term := inTerminal(shell(t, `$REBOUND "$@"; echo "done $?"`, flag, s.URL))
		term.screen.await(t, "done 0")
		contains(t, term.screen.String(), `a\u009b2Jb`)
		term.exits(0)
		contains(t, get(t, flag, s.URL).exits(0).stdout.String(), "a\u009b2Jb") // a pipe gets the bytes
	}
}
