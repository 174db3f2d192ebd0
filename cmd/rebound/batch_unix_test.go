//go:build unix

package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// writes is a list of n plain POSTs, each with its line's number as its body.
func writes(n int) string {
	var list strings.Builder
	for i := range n {
		fmt.Fprintf(&list, `{"url": "$U", "body": "%d"}`+"\n", i+1)
	}
	return list.String()
}

func TestKillsNeitherDoubleNorLoseAWrite(t *testing.T) {
	t.Parallel()
	const items = 600
	var (
		mu      sync.Mutex
		random  = rand.New(rand.NewPCG(1, 2))
		applied = map[string]int{}
		fuse    int // the requests until the next kill
		victim  *process
	)
	s := newServer(t)
	s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		switch fate := random.IntN(100); {
		case err != nil:
		case fate < 3:
			w.WriteHeader(http.StatusTooManyRequests)
		case fate < 5:
			w.WriteHeader(http.StatusBadGateway)
			fallthrough
		default:
			applied[string(body)]++
		}
		if fuse--; fuse == 0 {
			p := victim
			time.AfterFunc(time.Duration(random.IntN(2000))*time.Microsecond, func() { _ = p.Process.Kill() })
		}
	})
	s.Start()

	journal := t.TempDir() + "/journal"
	succeeded, kills := map[int]bool{}, 0
	var last []result
	for ended := false; !ended; {
		mu.Lock()
		p := batchOf(t, s.URL, writes(items), "--journal", journal, "--parallel", "8").start()
		victim, fuse = p, 1+random.IntN(50)
		mu.Unlock()
		_ = p.Wait()
		last = p.neverSays("DATA RACE").results()
		for _, r := range last {
			succeeded[r.Line] = succeeded[r.Line] || r.OK
		}
		if ended = p.ProcessState.Exited(); !ended {
			kills++
		}
	}
	unknown := map[int]bool{}
	for _, r := range last {
		unknown[r.Line] = r.MaybeApplied
	}
	mu.Lock()
	defer mu.Unlock()
	for line := 1; line <= items; line++ {
		if times := applied[fmt.Sprint(line)]; times > 1 || succeeded[line] && times == 0 || !succeeded[line] && !unknown[line] {
			t.Errorf("line %d was applied %d times; succeeded: %v; maybe applied: %v", line, times, succeeded[line], unknown[line])
		}
	}
	equal(t, "some runs were killed", kills >= 3, true)
}

func TestAWriteThatWaitsIsNotReportedAfterAKill(t *testing.T) {
	t.Parallel()
	journal := t.TempDir() + "/journal"
	s := serve(t, answer(429, "", "Retry-After", "30"), answer(200, ""))
	p := batchOf(t, s.URL, writes(5), "--journal", journal, "--rate", "0.1").start()
	p.stderr.await(t, "asks for a pause of 30s")
	batchOf(t, s.URL, writes(5), "--journal", journal).exits(2).says("another process is using it")
	eventually(t, "the refusal to be noted", func() bool {
		content, _ := os.ReadFile(journal)
		return strings.Contains(string(content), "\n- ")
	})
	must(t, p.Process.Kill())
	p.exits(-1)
	batchOf(t, s.URL, writes(5), "--journal", journal).exits(0).resultsOf(5)
}

func TestAFullDiskStopsABatchBeforeAnUnrecordedWrite(t *testing.T) {
	t.Parallel()
	journal := t.TempDir() + "/journal"
	s := serve(t, answer(200, ""))
	list := strings.ReplaceAll(writes(200), "$U", s.URL)
	p := shell(t, `ulimit -f 4; exec $REBOUND batch --journal "$1"`, journal).input(list)
	first := p.exits(1).says("the journal "+journal+": file too large", "no others were sent").results()
	s.got(t, len(first))

	p = batchOf(t, "", list, "--journal", journal).start()
	_ = p.Wait()
	bodies := map[string]bool{}
	for _, r := range s.requests() {
		bodies[r.body] = true
	}
	equal(t, "writes that were sent twice", len(s.requests())-len(bodies), 0)
	for _, r := range p.results() {
		equal(t, "a write that was neither sent nor reported", bodies[fmt.Sprint(r.Line)] || r.MaybeApplied, true)
	}
}

func TestAnItemIsNotDoneUntilItsResultIsOut(t *testing.T) {
	t.Parallel()
	journal := t.TempDir() + "/journal"
	s := serve(t, byPath)
	r, w := pipe(t)
	must(t, r.Close())
	p := batchOf(t, s.URL, strings.Repeat("$U\n", 20), "--journal", journal, "--parallel", "1")
	p.Stdout = w
	p.exits(141)
	s.got(t, 1)
	batchOf(t, s.URL, strings.Repeat("$U\n", 20), "--journal", journal).exits(0).resultsOf(20)
}

func TestTheFirstCtrlCLetsItemsEndAndTheSecondCutsThem(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	r, w := pipe(t) // which stays open
	p := batchOf(t, "", "", "--parallel", "2")
	p.Stdin = r
	_, err := io.WriteString(w, strings.ReplaceAll(writes(5), "$U", s.URL))
	must(t, err)
	p.start()
	eventually(t, "two requests", func() bool { return len(s.requests()) == 2 })
	must(t, p.Process.Signal(syscall.SIGINT))
	p.stderr.await(t, "waiting for the items under way")
	release <- struct{}{}
	p.stdout.await(t, `"ok":true`)
	must(t, p.Process.Signal(syscall.SIGINT))
	p.exits(130).says("1 ok, 0 failed, 1 maybe applied").resultsOf(2)
	s.got(t, 2)
}

func TestCtrlCDropsTheItemsThatWaitTheirTurn(t *testing.T) {
	t.Parallel()
	s := serve(t, byPath)
	p := batchOf(t, s.URL, writes(5), "--rate", "0.001").start()
	p.stdout.await(t, `"ok":true`)
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.exits(143).says("1 ok, 0 failed", "no others were sent").resultsOf(1)
}

func TestABatchShowsItsBarAndEscapesOnATerminal(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	s := serve(t, answer(200, "\u009b2J\x1b"), func(http.ResponseWriter, *http.Request) { <-release })
	term := inTerminal(command(t, "batch", "--parallel", "1", "list").file("list", s.URL+"\n"+s.URL+"\n"))
	defer term.exits(0)
	defer close(release)
	term.screen.await(t, "(1/2, ")
	contains(t, term.screen.String(), "1 ok, 0 failed", "items/", `"body":"\u009b2J\u001b"`)
}
