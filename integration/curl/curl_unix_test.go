//go:build unix

package curl

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// patience bounds each line. Only a test that fails ever reaches it.
const patience = time.Minute

// fixtures are in the directory of each line that names them.
var fixtures = map[string]string{
	"data.json":  "{\n  \"a\": 1\n}\n",
	"form.txt":   "a=1\r\n&b=two words\n",
	"logo.png":   "\x89PNG\r\n\x00\xff",
	"page.html":  "<p>hi</p>\n",
	"large.bin":  strings.Repeat("0123456789abcde\n", 100_000),
	"headers":    "X-One: 1\r\nx-two: 2\n",
	"format":     "code: %{http_code}\\n\nsize: %{size_download}\\n\n",
	"old.txt":    "old\n",
	"report.pdf": "mine\n",
}

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // curl waits a second before each retry
	m.Run()
}

// TestScriptLines reads testdata/lines.sh, whose first comment describes it.
func TestScriptLines(t *testing.T) {
	curl, err := exec.LookPath("curl")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs curl 7.84 or later: apt-get install curl")
	}
	must(t, err)
	rebound := filepath.Join(t.TempDir(), "rebound")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", rebound, "./cmd/rebound")
	build.Dir = "../.."
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	real, plain, dropIn := program(t, curl, ""), program(t, rebound, ""), program(t, rebound, "curl")
	keys, strange := newKeys(t), newKeys(t)

	script, err := os.ReadFile("testdata/lines.sh")
	must(t, err)
	for i, line := range strings.Split(string(script), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		t.Run(fmt.Sprint("line ", i+1), func(t *testing.T) {
			t.Parallel()
			line, onlyDropIn := strings.CutPrefix(line, "= ")
			line, fails := strings.CutPrefix(line, "! ")
			s := newSite(t, keys, strange)
			want := run(t, s, real, line, "")
			if failed := want.code != 0; failed != fails {
				t.Fatalf("%s\nthe line is wrong about curl, which said: %s", line, want.stderr)
			}
			compare(t, "rebound curl: "+line, run(t, s, dropIn, line, ""), want)
			if !onlyDropIn {
				got := run(t, s, plain, line, "")
				got.code, want.code = min(got.code, 1), min(want.code, 1) // it has its own codes
				compare(t, "rebound: "+line, got, want)
			}
			for _, trouble := range troubles {
				if strings.Contains(line, "# not with "+trouble.name+":") {
					continue
				}
				s.trouble.Store(&trouble)
				// curl is spared its retries, whose shortest wait is a second.
				want, got := run(t, s, real, line, trouble.flags+" --retry 0"), run(t, s, dropIn, line, trouble.flags+" --retry-delay 1ms")
				got.requests, want.requests = "", "" // they show the retries
				want.files = cutFile.ReplaceAllString(want.files, "")
				compare(t, trouble.name+": "+line, got, want)
			}
		})
	}
}

// cutFile allows for a listed difference: curl leaves a file that is not whole.
var cutFile = regexp.MustCompile(`(?m)^.*` + cutBody + `"\n`)

// program returns a directory with a program called curl, which runs another.
// That gets a first argument, if one is given, and $MORE after its own.
func program(t *testing.T, path, first string) (bin string) {
	bin = t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' %s \"$@\" $MORE\n", path, first)
	must(t, os.WriteFile(filepath.Join(bin, "curl"), []byte(script), 0o755))
	return bin
}

type outcome struct {
	code                            int
	stdout, stderr, files, requests string
}

func compare(t *testing.T, title string, got, want outcome) {
	t.Helper()
	for _, c := range []struct{ what, got, want string }{
		{"exit code", fmt.Sprint(got.code), fmt.Sprint(want.code)},
		{"stdout", got.stdout, want.stdout},
		{"files", got.files, want.files},
		{"requests", got.requests, want.requests},
	} {
		if c.got != c.want {
			t.Errorf("%s\n%s with rebound: %.1500q\n%s with curl:    %.1500q\nrebound said: %s", title, c.what, c.got, c.what, c.want, got.stderr)
		}
	}
}

// run runs a line with the program called curl that is in bin.
func run(t *testing.T, s *site, bin, line, more string) outcome {
	dir, files := t.TempDir(), maps.Clone(fixtures)
	maps.DeleteFunc(files, func(name, _ string) bool { return !strings.Contains(line, name) })
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &stdout, &stderr, time.Second
	cmd.Env = append(s.variables(), "PATH="+bin+":"+os.Getenv("PATH"), "HOME="+dir, "MORE="+more)
	_ = cmd.Run() // its exit code tells
	must(t, ctx.Err())
	return outcome{cmd.ProcessState.ExitCode(), sortHeads(stdout.String()), stderr.String(), changes(t, dir, files), s.takeRequests()}
}

// changes describes how dir differs from its fixtures.
func changes(t *testing.T, dir string, fixtures map[string]string) string {
	var list strings.Builder
	files := os.DirFS(dir)
	must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := entry.Info()
		must(t, err)
		var content []byte
		if !entry.IsDir() {
			content, err = fs.ReadFile(files, name)
		}
		if was, ok := fixtures[name]; !ok || was != string(content) {
			fmt.Fprintf(&list, "%s %v: %q\n", name, info.Mode(), sortHeads(string(content)))
		}
		return err
	}))
	for _, name := range slices.Sorted(maps.Keys(fixtures)) {
		if _, err := fs.Stat(files, name); err != nil {
			fmt.Fprintf(&list, "%s is gone\n", name)
		}
	}
	return list.String()
}

var head = regexp.MustCompile(`HTTP/\S+ \d{3}.*\r\n(?:.+\r\n)*\r\n`)

// sortHeads allows for a listed difference: the order of a response's headers.
func sortHeads(text string) string {
	return head.ReplaceAllStringFunc(text, func(block string) string {
		lines := strings.Split(block, "\r\n")
		slices.Sort(lines[1 : len(lines)-2])
		return strings.Join(lines, "\r\n")
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
