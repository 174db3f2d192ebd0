//go:build unix

package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// A rationed answer trickles, and falls silent after so many bytes.
type rationed struct {
	http.ResponseWriter
	req  *http.Request
	left int
}

func (r *rationed) Write(p []byte) (int, error) {
	n, err := r.ResponseWriter.Write(p[:min(len(p), r.left)])
	r.ResponseWriter.(http.Flusher).Flush()
	time.Sleep(2 * time.Millisecond)
	if r.left -= n; n < len(p) {
		hang(r, r.req)
		err = io.ErrShortWrite
	}
	return n, err
}

// No run gets more than a third of the file, so only runs that build on each
// other can finish it.
func TestALoopOfShortRunsFinishes(t *testing.T) {
	t.Parallel()
	const size, maxRuns = 2 << 20, 50
	for seed, form := range []string{"", "curl", "", "curl"} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, kills := rand.New(rand.NewPCG(uint64(seed), 0)), seed >= 2
			versions := []string{"old" + noise(size), "new" + noise(size)}
			var version atomic.Int32
			s := serve(t, func(w http.ResponseWriter, r *http.Request) {
				v := version.Load()
				ranged(versions[v], "Etag", fmt.Sprintf(`"%d"`, v))(&rationed{w, r, size / 3}, r)
			})
			first := command(t, strings.Fields(form+" -C - -o f "+s.URL)...)
			for run := 1; ; run++ {
				life := time.Duration(run+1) * 50 * time.Millisecond // it grows, for a slow machine
				p := first.again("-m", life.String()).start()
				if kills {
					time.Sleep(time.Duration(random.Int64N(int64(life))))
					_ = p.Process.Kill()
				}
				err := p.Wait()
				if _, missing := os.Stat(p.path("f")); missing == nil || err == nil {
					p.holds("f", versions[version.Load()])
				}
				if err == nil {
					p.leaves("f")
					return
				}
				if run == maxRuns {
					t.Fatalf("not done after %d runs: %s", run, &p.stderr)
				}
				if run == 2 {
					version.Store(1)
				}
			}
		})
	}
}

// holding starts a run whose answer stops at cutAt until goOn is closed, and
// waits for its checkpoint.
func holding(t *testing.T, later http.HandlerFunc) (p *process, s *server, goOn chan struct{}) {
	goOn = make(chan struct{})
	s = serve(t, with(partly(oldFile, cutAt, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-goOn:
			_, _ = io.WriteString(w, oldFile[cutAt:])
		case <-r.Context().Done():
		}
	}), "Etag", `"1"`), later)
	p = continuing(t, s.URL).start()
	eventually(t, "a checkpoint", func() bool {
		if len(p.files()) < 3 {
			return false
		}
		record, _ := os.ReadFile(p.kept(".record"))
		return strings.Contains(string(record), `"size":4000`)
	})
	return p, s, goOn
}

func TestAPartOutlivesASignal(t *testing.T) {
	t.Parallel()
	for sig, code := range map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 143} {
		p, s, _ := holding(t, ranged(oldFile))
		must(t, p.Process.Signal(sig))
		p.exits(code).again().exits(0).holds("f", oldFile).leaves("f")
		equal(t, "ranges", s.ranges(), "|"+theRest)
	}
}

func TestTwoRunsForOneTargetDoNotMix(t *testing.T) {
	t.Parallel()
	first, s, goOn := holding(t, ranged(newFile))
	first.again("-m", "0.1").exits(75).says("another run is saving this file: -m of 100ms exceeded")
	second := first.again().start()
	second.stderr.await(t, "waiting for it to end")
	s.got(t, 1)
	close(goOn)
	first.exits(0)
	second.exits(0).holds("f", newFile).leaves("f")
}

func TestAWaitingRunTakesOverFromOneThatIsKilled(t *testing.T) {
	t.Parallel()
	first, s, _ := holding(t, ranged(oldFile))
	second := first.again().start()
	second.stderr.await(t, "waiting for it to end")
	must(t, first.Process.Kill())
	first.exits(-1)
	second.exits(0).holds("f", oldFile).leaves("f")
	equal(t, "ranges", s.ranges(), "|"+theRest)
}

func TestALinkInThePlaceOfAPartIsNotFollowed(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{".part", ".record"} {
		p := continuing(t, serve(t, cutOld, ranged(oldFile)).URL).exits(75)
		path := p.kept(ending)
		was, err := os.ReadFile(path)
		must(t, err)
		must(t, os.Rename(path, p.path("other")))
		must(t, os.Symlink("other", path))
		p.again().exits(0).holds("f", oldFile).holds("other", string(was)).leaves("f", "other")
	}
}

func TestADownloadWorksWhereNoPartCanBeKept(t *testing.T) {
	t.Parallel()
	p := continuing(t, serve(t, cutOld, ranged(newFile)).URL).exits(75)
	must(t, os.Mkdir(strings.TrimSuffix(p.kept(".part"), "part")+"lock", 0o755))
	p.again().exits(0).says("keeps no part").holds("f", newFile)
}

func TestAStrangersPartIsNotContinued(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	s := serve(t, cutOld, ranged(newFile))
	p := continuing(t, s.URL).exits(75)
	must(t, os.Chmod(p.Dir, 0o777|os.ModeSticky))
	must(t, os.Chown(p.kept(".part"), 12345, 12345))
	p.again().exits(0).holds("f", newFile).leaves("f")
}

func TestAContinuedFileKeepsTheTargetsPermissions(t *testing.T) {
	t.Parallel()
	p := continuing(t, serve(t, cutOld, ranged(oldFile)).URL).file("f", "good").exits(75)
	must(t, os.Chmod(p.path("f"), 0o600))
	info, err := os.Stat(p.again().exits(0).path("f"))
	must(t, err)
	equal(t, "mode", info.Mode(), 0o600)
}
