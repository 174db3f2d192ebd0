package proxies

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var (
	batchItems = flag.Int("batch.items", 0, "run TestBatchReport, with a list of this many URLs")
	batchRate  = flag.Int("batch.rate", 200, "nginx's limit in TestBatchReport, in requests a second")
	batchBurst = flag.Int("batch.burst", 20, "and its burst")
)

// A batchRun is what came of a script that was to fetch each URL in the file "list".
type batchRun struct {
	took       time.Duration
	sent, lost int
	err        error
}

func buildCommand(t *testing.T) (dir string) {
	dir = t.TempDir()
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "./cmd/rebound")
	build.Dir = "../.."
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

// runBatch puts nginx's limit_req before a backend. line makes the list's line for a URL and its path.
func runBatch(t *testing.T, bin, script, line string, items int, s settings) (run batchRun) {
	b := &backend{addr: reservePort(t), ledger: map[string][]int{}}
	b.start(t)
	s.Backend, s.Plain, s.Counted = b.addr, true, true
	p := startProxy(t, nginx, s)
	var list bytes.Buffer
	for i := range items {
		list.WriteString(strings.NewReplacer("URL", fmt.Sprint(p.url(), "/", i), "PATH", fmt.Sprint("/", i)).Replace(line) + "\n")
	}
	must(t, os.WriteFile(filepath.Join(p.dir, "list"), list.Bytes(), 0o600))

	ctx, cancel := context.WithTimeout(t.Context(), 4*patience+time.Duration(5*items/s.Rate)*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", "exec "+script)
	cmd.Dir, cmd.Env = p.dir, []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	cmd.Stderr = t.Output()
	began := time.Now()
	run.err = cmd.Run()
	run.took = time.Since(began)

	p.stop()
	log, err := os.ReadFile(filepath.Join(p.dir, "requests.log"))
	must(t, err)
	run.sent = bytes.Count(log, []byte("\n"))
	for i := range items {
		switch times := len(b.applied(fmt.Sprint("/", i))); {
		case times == 0:
			run.lost++
		case times > 1:
			t.Errorf("item %d was applied %d times", i, times)
		}
	}
	return run
}

func TestBatchLosesNothingAtAnUnknownLimit(t *testing.T) {
	t.Parallel()
	const items = 1000
	run := runBatch(t, buildCommand(t), "rebound batch --journal journal list", `{"url": "URL", "body": "PATH"}`, items, settings{Rate: 100, Burst: 10})
	if run.err != nil || run.lost > 0 || run.sent == items {
		t.Errorf("want every item to get through a limit that binds; got %+v", run)
	}
}

// TestBatchReport prints the figures for bench/README.md.
func TestBatchReport(t *testing.T) {
	if *batchItems == 0 {
		t.Skip("takes minutes: give -batch.items")
	}
	bin, items := buildCommand(t), *batchItems
	ideal := time.Duration(items-*batchBurst) * time.Second / time.Duration(*batchRate)
	table := "| Script | Time, against the least possible | Requests sent | Items lost |\n|---|---:|---:|---:|\n"
	for _, c := range []struct{ name, script, line string }{
		{"rebound batch", "rebound batch list", "URL"},
		{"rebound batch --journal, of POSTs", "rebound batch --journal journal list", `{"url": "URL", "body": "PATH"}`},
		{"xargs -P64 curl --retry 5", "xargs -a list -n1 -P64 curl -qsf --retry 5", "URL"},
		{"curl -Z --retry 5", "curl -qsf --no-progress-meter -Z --retry 5 -K list", "url = URL"},
	} {
		t.Run(c.name, func(t *testing.T) {
			run := runBatch(t, bin, c.script, c.line, items, settings{Rate: *batchRate, Burst: *batchBurst})
			table += fmt.Sprintf("| `%s` | ×%.2f | %d | %d |\n", c.name, run.took.Seconds()/ideal.Seconds(), run.sent, run.lost)
		})
	}
	fmt.Print(table)
}
