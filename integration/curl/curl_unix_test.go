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

// fixtures are in the directory of each run.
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
	withCurl, withRebound := t.TempDir(), t.TempDir()
	must(t, os.Symlink(curl, filepath.Join(withCurl, "curl")))
	build := exec.Command("go", "build", "-buildvcs=false", "-o", filepath.Join(withRebound, "curl"), "./cmd/rebound")
	build.Dir = "../.."
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	keys := newKeys(t)

	script, err := os.ReadFile("testdata/lines.sh")
	must(t, err)
	for i, line := range strings.Split(string(script), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		t.Run(fmt.Sprint("line ", i+1), func(t *testing.T) {
			t.Parallel()
			command, fails := strings.CutPrefix(line, "! ")
			s := newSite(t, keys)
			want, got := run(t, s, withCurl, command), run(t, s, withRebound, command)
			if want.failed != fails {
				t.Fatalf("%s\nthe line is wrong about curl, which said: %s", line, want.stderr)
			}
			for _, c := range []struct{ what, got, want string }{
				{"failure", fmt.Sprint(got.failed), fmt.Sprint(want.failed)},
				{"stdout", got.stdout, want.stdout},
				{"files", got.files, want.files},
				{"requests", got.requests, want.requests},
			} {
				if c.got != c.want {
					t.Errorf("%s\n%s with rebound: %.1500q\n%s with curl:    %.1500q\nrebound said: %s", line, c.what, c.got, c.what, c.want, got.stderr)
				}
			}
		})
	}
}

type outcome struct {
	failed                          bool
	stdout, stderr, files, requests string
}

// run runs a line with the program called curl that is in bin.
func run(t *testing.T, s *site, bin, line string) outcome {
	dir := t.TempDir()
	for name, content := range fixtures {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &stdout, &stderr, time.Second
	cmd.Env = append(s.variables(), "PATH="+bin+":"+os.Getenv("PATH"), "HOME="+dir)
	err := cmd.Run()
	must(t, ctx.Err())
	return outcome{err != nil, sortHeads(stdout.String()), stderr.String(), changes(t, dir), s.takeRequests()}
}

// changes describes how dir differs from the fixtures.
func changes(t *testing.T, dir string) string {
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
			fmt.Fprintf(&list, "%s %v: %s\n", name, info.Mode(), sortHeads(string(content)))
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
