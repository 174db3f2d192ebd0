//go:build unix

package main

import (
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// countRuns starts a script with $n as the number of its attempt.
const countRuns = `echo >>runs; n=$(($(wc -l <runs))); `

func execSh(t *testing.T, flags, script string) *process {
	return command(t, slices.Concat([]string{"exec", "--delay", "1ms"}, strings.Fields(flags), []string{"--", "sh", "-c", countRuns + script})...)
}

func (p *process) ran(times int) *process {
	p.t.Helper()
	return p.holds("runs", strings.Repeat("\n", times))
}

// outlivedByNone checks the processes that a script listed in the file pids.
func (p *process) outlivedByNone(listed int) {
	p.t.Helper()
	text, err := os.ReadFile(p.path("pids"))
	must(p.t, err)
	pids := strings.Fields(string(text))
	equal(p.t, "processes listed", len(pids), listed)
	for _, field := range pids {
		pid, err := strconv.Atoi(field)
		must(p.t, err)
		// A zombie is dead, but answers signals until it is reaped.
		stat, _ := os.ReadFile("/proc/" + field + "/stat")
		if !strings.Contains(string(stat), ") Z") && len(stat) > 0 || runtime.GOOS != "linux" && syscall.Kill(pid, 0) == nil {
			p.t.Errorf("process %d is still running: %s", pid, stat)
		}
	}
}

func TestExecExitCodes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flags, script string
		code, runs    int
	}{
		{"", "exit $((3 - n))", 0, 3},
		{"--attempts 3", "exit $((10 + n))", 13, 3},
		{"--stop-on 1,64-78", "exit $((61 + n))", 64, 3},
		{"--stop-on 7 --stop-on 9", "exit 7", 7, 1},
		{"", "exit 126", 126, 1},
		{"", "exit 127", 127, 1},
		{"--attempts 2", "kill -9 $$", 137, 2},
		{"--delay 1h --budget 30m", "exit 9", 9, 1},
	} {
		execSh(t, c.flags, c.script).exits(c.code).ran(c.runs)
	}
}

func TestExecUsesNoShell(t *testing.T) {
	t.Parallel()
	command(t, "exec", "printf", "%s|", "$HOME; *", "--attempts").exits(0).prints("$HOME; *|--attempts|")
	command(t, "exec", "--", "./missing").exits(127).says("./missing: command not found").neverSays("retrying")
	command(t, "exec", "--", "echo secret").exits(127).says("sh -c").neverSays("secret")
	command(t, "exec", "--", "./f").file("f", "").exits(126).says("permission denied").neverSays("retrying")
}

func TestExecPrintsOnlyTheLastAttempt(t *testing.T) {
	t.Parallel()
	execSh(t, "--jitter none", `echo out$n; echo err$n >&2; exit $((2 - n))`).exits(0).prints("out2\n").
		says("err1\nout1\nrebound: attempt 1 failed: exit code 1; retrying in 1ms\nerr2\n")
	execSh(t, "--attempts 2", `echo out$n; exit 4`).exits(4).prints("out2\n").says("gave up on attempt 2")

	content := noise(3 << 20)
	execSh(t, "", `cat f; exit $((2 - n))`).file("f", content).exits(0).prints(content).
		says("dropped 3145728 bytes").neverSays("\x00").leaves("f", "runs")
}

func TestExecStreamsToALog(t *testing.T) {
	t.Parallel()
	r, w := pipe(t)
	p := execSh(t, "", `echo waiting; read line`)
	p.Stdin, p.Stderr = r, p.Stdout
	p.start().stdout.await(t, "waiting")
	_, err := io.WriteString(w, "go\n")
	must(t, err)
	p.exits(0)
}

func TestExecIsNotHeldUpByADaemon(t *testing.T) {
	t.Parallel()
	r, _ := pipe(t) // the daemon lives until the test closes this
	p := execSh(t, "", `echo started; (exec 2>/dev/null; read line <&3) &`)
	p.ExtraFiles = []*os.File{r}
	p.exits(0).prints("started\n").says("left a process")
}

func TestExecGivesEachAttemptTheWholeInput(t *testing.T) {
	t.Parallel()
	const script = `case $n in 1) head -c 70000 >got1;; 2) ;; *) cat >got$n;; esac; exit $((4 - n))`
	content := noise(2 << 20)
	check := func(p *process) {
		p.exits(0).holds("got1", content[:70000]).holds("got3", content).holds("got4", content)
	}
	t.Run("pipe", func(t *testing.T) { check(execSh(t, "", script).input(content)) })
	t.Run("file", func(t *testing.T) {
		p := execSh(t, "", script).file("f", "skip"+content)
		f, err := os.Open(p.path("f"))
		must(t, err)
		defer f.Close()
		_, err = f.Seek(4, io.SeekStart)
		must(t, err)
		p.Stdin = f
		check(p)
	})
	t.Run("socket", func(t *testing.T) {
		syscall.ForkLock.RLock()
		fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
		syscall.ForkLock.RUnlock()
		must(t, err)
		r, w := os.NewFile(uintptr(fds[0]), "r"), os.NewFile(uintptr(fds[1]), "w")
		defer r.Close()
		go func() {
			defer w.Close()
			_, _ = io.WriteString(w, content)
		}()
		p := execSh(t, "", script)
		p.Stdin = r
		check(p)
	})
}

func TestExecDoesNotWaitForTheEndOfInput(t *testing.T) {
	t.Parallel()
	r, w := pipe(t)
	p := execSh(t, "", `read a; [ $n = 2 ] && read b && echo $a $b`)
	p.Stdin = r
	_, err := io.WriteString(w, "one\n")
	must(t, err)
	p.start().stderr.await(t, "retrying")
	_, err = io.WriteString(w, "two\n")
	must(t, err)
	p.exits(0).prints("one two\n")
}

func TestExecLeavesUnreadInputInThePipe(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can look into a pipe")
	}
	shell(t, `$REBOUND exec -- true; $REBOUND exec --delay 0 -- sh -c "$1"; cat`, countRuns+`read a; echo "got $a"; exit $((2 - n))`).
		input("one\ntwo\nthree\n").exits(0).prints("got one\ntwo\nthree\n")
}

func TestExecNeverPassesOffShortenedStreamsAsWhole(t *testing.T) {
	t.Parallel()
	for script, stream := range map[string]string{
		`cat >/dev/null; touch committed`: "standard input",
		`cat f`:                           "standard output",
	} {
		p := execSh(t, "", script).input(noise(2<<20)).file("f", noise(2<<20))
		p.Env = append(p.Env, "TMPDIR="+p.path("missing"))
		p.exits(1).prints("").says(stream+": keeping a temporary copy").leaves("f", "runs").ran(1)
	}
}

// family is a script with a child, a grandchild and an orphan.
const family = `sleep 60 & echo $! >>pids
	sh -c 'sleep 60 & echo $! >>pids; touch born; wait' &
	(sleep 60 & echo $! >>pids)
	until [ -e born ]; do sleep 0.01; done; echo ready >&2; `

func TestExecTimeouts(t *testing.T) {
	t.Parallel()
	t.Run("--attempt-timeout", func(t *testing.T) {
		t.Parallel()
		execSh(t, "--attempt-timeout 1", `[ $n -gt 1 ] || sleep 60`).exits(0).says("--attempt-timeout of 1s exceeded; retrying")
	})
	for _, flags := range []string{"--budget 2", "--attempt-timeout 2 --attempts 1", "--attempt-timeout 2 --stop-on 124"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			execSh(t, flags, `trap 'echo polite; exit 0' TERM; `+family+`wait`).exits(124).prints("polite\n").ran(1).outlivedByNone(3)
		})
	}
}

func TestExecPassesASignalToTheWholeTree(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]syscall.Signal{"TERM": syscall.SIGTERM, "QUIT": syscall.SIGQUIT} {
		p := execSh(t, "", `trap 'touch polite; exit 1' `+name+"; "+family+`wait`)
		p.start().stderr.await(t, "ready")
		must(t, p.Process.Signal(sig))
		p.exits(128+int(sig)).holds("polite", "").ran(1).neverSays("retrying").outlivedByNone(3)
	}
}

func TestExecKillsWhatIgnoresSignals(t *testing.T) {
	t.Parallel()
	p := execSh(t, "", `trap '' TERM; echo $$ >>pids; `+family+`wait`)
	p.start().stderr.await(t, "ready")
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.exits(143).outlivedByNone(4)
}

func TestASignalEndsAWait(t *testing.T) {
	t.Parallel()
	p := execSh(t, "--delay 1h", `sleep 60 >/dev/null 2>&1 & echo $! >>pids; exit 1`)
	p.start().stderr.await(t, "retrying")
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.exits(143).ran(1).outlivedByNone(1)
}

func TestExecSparesTheShellsOwnChildren(t *testing.T) {
	t.Parallel()
	r, w := pipe(t)
	p := shell(t, `cat <&3 & exec $REBOUND exec --budget 0.1 -- sleep 60`)
	p.ExtraFiles = []*os.File{r}
	p.start().stderr.await(t, "gave up")
	_, err := io.WriteString(w, "alive")
	must(t, err)
	must(t, w.Close())
	p.exits(124).prints("alive")
}

func TestExecHoldsNothingOfALastAttempt(t *testing.T) {
	t.Parallel()
	// With no directory for temporary files, holding a second MiB would fail.
	p := shell(t, `{ TMPDIR=missing $REBOUND exec --attempts 1 -- yes; echo $? >code; } | head -1`)
	equal(t, "stderr", p.exits(0).prints("y\n").holds("code", "141\n").stderr.String(), "")

	content := noise(3 << 20)
	p = execSh(t, "--attempts 2", `[ $n = 2 ] && exec cat; head -c 10; exit 1`).input(content)
	p.Env = append(p.Env, "TMPDIR="+p.path("missing"))
	p.exits(0).prints(content)
}

func TestExecWaitsForASlowReaderOfTheLastAttempt(t *testing.T) {
	t.Parallel()
	content := noise(100_000)
	shell(t, `$REBOUND exec --attempts 1 -- cat f | { sleep 1.5; cat; }`).file("f", content).
		exits(0).prints(content).neverSays("left a process")
}

func TestASignalEndsExecThoughItsReaderIsStuck(t *testing.T) {
	t.Parallel()
	_, w := pipe(t)
	p := execSh(t, "--attempts 1", `head -c 100000 /dev/zero; echo written >&2; exec sleep 60`)
	p.Stdout = w
	p.start().stderr.await(t, "written")
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.exits(143).says("stopped by signal") // which the exit of last resort does not say
}
