package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

type result struct {
	Line, Status, Attempts int
	ID                     json.RawMessage
	URL, Body, Error       string
	OK, Truncated          bool
	BodyBase64             []byte `json:"body_base64"`
	MaybeApplied           bool   `json:"maybe_applied"`
}

// batchOf runs a list with short waits. In it, $U stands for url.
func batchOf(t *testing.T, url, list string, args ...string) *process {
	return command(t, append([]string{"batch", "--delay", "1ms"}, args...)...).input(strings.ReplaceAll(list, "$U", url))
}

// results are in the order of their lines.
func (p *process) results() (all []result) {
	p.t.Helper()
	for line := range strings.Lines(p.stdout.String()) {
		var r result
		must(p.t, json.Unmarshal([]byte(line), &r))
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b result) int { return cmp.Compare(a.Line, b.Line) })
	return all
}

func (p *process) resultsOf(n int) []result {
	p.t.Helper()
	all := p.results()
	if len(all) != n {
		p.t.Fatalf("got %d results, want %d:\n%.2000s", len(all), n, &p.stdout)
	}
	return all
}

// byPath answers with the status that the path begins with, or else describes the request.
func byPath(w http.ResponseWriter, r *http.Request) {
	var status int
	switch _, err := fmt.Sscanf(r.URL.Path, "/%d", &status); {
	case err == nil:
		answer(status, fmt.Sprint("page ", status))(w, r)
	case r.URL.Path == "/drop":
		drop(w, r)
	default:
		fmt.Fprint(w, r.Method, " ", r.URL.Path)
	}
}

func TestBatchPrintsALineForEachItem(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(503, ""), answer(200, "<é>\n"), answer(404, "gone"), answer(200, "\xff"))
	private := strings.Replace(s.URL, "//", "//me:secret@", 1)
	p := batchOf(t, s.URL, `{"url": "$U/a?x=1&y=2", "id": {"n": 12345678901234567890}}`+"\n$U/b\n"+private+"/c\n", "--parallel", "1")
	p.exits(1).says("2 ok, 1 failed, in ").prints(strings.ReplaceAll(
		`{"line":1,"id":{"n":12345678901234567890},"url":"$U/a?x=1&y=2","ok":true,"status":200,"attempts":2,"body":"<é>\n"}
{"line":2,"id":null,"url":"$U/b","ok":false,"status":404,"attempts":1,"body":"gone","error":"status 404 Not Found"}
{"line":3,"id":null,"url":"`+strings.Replace(s.URL, "//", "//me@", 1)+`/c","ok":true,"status":200,"attempts":1,"body_base64":"/w=="}
`, "$U", s.URL))
	equal(t, "lines on stderr", strings.Count(p.stderr.String(), "\n"), 1)
	_, password, _ := s.got(t, 4).BasicAuth()
	equal(t, "password", password, "secret")
}

func TestBatchSendsWhatAnItemSays(t *testing.T) {
	t.Parallel()
	s := serve(t, byPath)
	batchOf(t, s.URL, `{"url": "$U", "json": {"b": 1.0,  "a": "\u00e9"}}
{"url": "$U", "body": "@not a file", "method": "patch", "headers": {"x-team": "blue", "X-Empty": ""}}
{"url": "$U", "method": "DELETE", "body": null, "output": null}
{"url": "$U", "json": null}`, "--parallel", "1", "-H", "X-Team: red", "--oauth2-bearer", "t").exits(0)
	s.got(t, 4)
	for i, want := range []string{
		`POST application/json [red] [] {"b": 1.0,  "a": "\u00e9"}`,
		`PATCH application/x-www-form-urlencoded [blue] [""] @not a file`,
		`DELETE  [red] [] `,
		`POST application/json [red] [] null`,
	} {
		r := s.requests()[i]
		equal(t, "request", fmt.Sprintf("%s %s %s %q %s", r.Method, r.Header.Get("Content-Type"), r.Header["X-Team"], r.Header["X-Empty"], r.body), want)
		equal(t, "credentials", r.Header.Get("Authorization"), "Bearer t")
	}
}

func TestBatchReadsAListAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	s := serve(t, byPath)
	for name, list := range map[string]string{
		"clean":        "$U/a\n" + `{"url":"$U/b"}` + "\n",
		"Windows":      "\ufeff$U/a\r\n" + `{"url":"$U/b"}` + "\r\n",
		"CR":           "$U/a\r" + `{"url":"$U/b"}`,
		"joined":       "\ufeff$U/a\n\ufeff" + `{"url":"$U/b"}`,
		"spaces":       " \t$U/a\u00a0\n" + ` {"url":" $U/b "} ` + "\n\n \n",
		"commented":    "$U/a  # the first\n" + `{"url":"$U/b"} # the second` + "\n # caf\xe9\n",
		"a long aside": "$U/a\n" + `{"url":"$U/b"}` + "\n#" + strings.Repeat("x", 17<<20),
	} {
		got := batchOf(t, s.URL, list).exits(0).resultsOf(2)
		equal(t, name, fmt.Sprint(got[0].Line, got[0].Body, got[1].Line, got[1].Body), "1GET /a2GET /b")
	}
	for _, utf16 := range []string{"\xff\xfeh\x00t\x00", "\xfe\xff\x00h\x00t", "h\x00t\x00"} {
		batchOf(t, s.URL, utf16).exits(2).says("stdin is in UTF-16").prints("")
	}
	batchOf(t, s.URL, "").exits(0).says("0 ok, 0 failed")
}

func TestBatchNamesWhatIsWrongWithALineAndGoesOn(t *testing.T) {
	t.Parallel()
	bad := [][2]string{
		{"example.com/a", "expected a URL that begins with http://"},
		{`["$U"]`, "a JSON array"},
		{"$U/a b", "holds a space"},
		{"$U/caf\xe9", "not text in UTF-8"},
		{"$U/" + strings.Repeat("x", 16<<20), "longer than 16 MiB"},
		{`{"id": 7, "url": "$U", "Body": ""}`, `unknown key "Body"`},
		{`{"url": "$U", "url": "$U"}`, `"url" is given twice`},
		{`{"url": "$U",`, "does not end on this line"},
		{`{"url": "$U",}`, "bad JSON"},
		{`{"url": "$U"}{"url": "$U"}`, "more after the JSON object"},
		{`{}`, `"url" is missing`},
		{`{"url": "ftp://127.0.0.1"}`, "must begin with http://"},
		{`{"url": "$U", "body": {}}`, `"body" must be a string`},
		{`{"url": "$U", "body": "", "json": 1}`, "not both"},
		{`{"url": "$U", "method": "a b"}`, "not an HTTP method"},
		{`{"url": "$U", "headers": {"A": 1}}`, "an object of strings"},
		{`{"url": "$U", "headers": {"A": null}}`, "an object of strings"},
		{`{"url": "$U", "headers": {"A: b": "c"}}`, "not a header's name"},
		{`{"url": "$U", "headers": {"A": "b\r\nC: d"}}`, "line break"},
		{`{"url": "$U", "body": "\ud83d"}`, "half of a character"},
		{`{"url": "$U", "output": "/dev/stdout"}`, "must be a regular file"},
		{`{"url": "$U", "output": "missing/f"}`, "cannot create a file in missing"},
	}
	var list strings.Builder
	for _, c := range bad {
		list.WriteString(c[0] + "\n")
	}
	s := serve(t, byPath)
	got := batchOf(t, s.URL, list.String()+"$U/good").exits(1).resultsOf(len(bad) + 1)
	for i, c := range bad {
		contains(t, got[i].Error, c[1])
	}
	equal(t, "the id of a bad line", string(got[5].ID), "7")
	equal(t, "what was sent", s.got(t, 1).URL.Path, "/good")
}

func TestBatchExitsWithTheFailureThatMostNeedsALook(t *testing.T) {
	t.Parallel()
	s := serve(t, byPath)
	post := func(path string) string { return `{"url": "$U` + path + `", "body": "x"}` + "\n" }
	for list, want := range map[string]int{
		"$U/200\n$U/304\n":                      0,
		"$U/200\n$U/500\n" + post("/400"):       1,
		"$U/404\n$U/502\n":                      75,
		post("/429"):                            75,
		`{"url": "` + refused + `", "body":""}`: 75,
		"$U/404\n$U/502\n" + post("/drop"):      3,
		post("/504"):                            3,
		post("/500"):                            3,
	} {
		got := batchOf(t, s.URL, list, "--attempts", "1").exits(want).results()
		equal(t, "maybe_applied", got[len(got)-1].MaybeApplied, want == 3)
	}
}

func TestBatchRefusesFlagsThatFitOneRequest(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"-d x": "--data: is for a single request", "-I": "--head: is for", "-o f": "--output: is for", "a b": "one list",
		"--parallel 0": "from 1", "--rate 0": "requests a second", "-H @-": "both would read stdin", "missing": "the list: open missing",
	} {
		batchOf(t, "", "", strings.Fields(args)...).exits(2).says(want)
	}
	contains(t, command(t, "help", "batch").exits(0).stdout.String(), "--journal FILE")
}

func TestBatchSavesWholeFilesOnly(t *testing.T) {
	t.Parallel()
	content := noise(100_000)
	cut, broken := serve(t, partly(content, 500, drop), answer(200, content)), serve(t, partly(content, 500, drop))
	p := batchOf(t, cut.URL, `{"url": "$U", "output": "whole"}
{"url": "`+broken.URL+`", "output": "old", "body": "x"}
{"url": "`+serve(t, byPath).URL+`/404", "output": "absent"}`).file("old", "kept")
	got := p.exits(3).holds("whole", content).holds("old", "kept").leaves("old", "whole").resultsOf(3)
	equal(t, "status of the resumed one", got[0].Status, 200)
	equal(t, "bodies", strings.Contains(p.stdout.String(), `"body`), false)
	contains(t, got[2].Error, "page 404")
}

func TestBatchKeeps16MiBOfAnEndlessBody(t *testing.T) {
	t.Parallel()
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for range 1000 {
			if _, err := io.WriteString(w, strings.Repeat("€", 20_000)); err != nil {
				return
			}
		}
	})
	got := batchOf(t, s.URL, `{"url": "$U", "body": "x"}`).exits(0).resultsOf(1)[0]
	equal(t, "truncated", got.Truncated, true)
	equal(t, "body", got.Body, strings.Repeat("€", (16<<20)/3))
}

func TestBatchFollowsRedirectsWithoutLosingAWriteOrLeakingCredentials(t *testing.T) {
	t.Parallel()
	other := serve(t, byPath)
	first := serve(t, redirect(301, other.URL+"/new"))
	got := batchOf(t, first.URL, `{"url": "$U", "body": "x"}`, "-L", "-u", "me:secret").exits(0).resultsOf(1)[0]
	equal(t, "result", fmt.Sprint(got.Body, got.Attempts), "POST /new1")
	equal(t, "credentials", other.got(t, 1).Header.Get("Authorization"), "")
	contains(t, batchOf(t, first.URL, "$U").exits(1).resultsOf(1)[0].Error, "add -L")
}

func TestBatchKeepsToParallel(t *testing.T) {
	t.Parallel()
	var open, over atomic.Int32
	s := serve(t, func(http.ResponseWriter, *http.Request) {
		if open.Add(1) > 3 {
			over.Add(1)
		}
		time.Sleep(10 * time.Millisecond)
		open.Add(-1)
	})
	batchOf(t, s.URL, strings.Repeat("$U\n", 30), "--parallel", "3").exits(0).resultsOf(30)
	equal(t, "requests past the limit", over.Load(), 0)
}

func TestAnItemsTimeStartsWhenItIsSent(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"-m", "--budget"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			s := serve(t, byPath)
			began := time.Now()
			batchOf(t, s.URL, "$U\n$U\n", "--rate", "0.4", limit, "2").exits(0).resultsOf(2)
			equal(t, "it kept to --rate", time.Since(began) >= 2500*time.Millisecond, true)
			contains(t, batchOf(t, serve(t, hang).URL, "$U", limit, "0.1").exits(75).resultsOf(1)[0].Error, limit+" of 100ms exceeded")
		})
	}
	contains(t, batchOf(t, serve(t, partly("ab", 1, hang)).URL, "$U", "-m", "0.2").exits(75).resultsOf(1)[0].Error, "-m of 200ms exceeded")
}

func TestAPauseThatOutlastsAnItemsTimeEndsIt(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(429, "later", "Retry-After", "600"))
	got := batchOf(t, s.URL, "$U", "-m", "30").exits(75).says("asks for a pause of 10m0s").resultsOf(1)[0]
	equal(t, "result", fmt.Sprint(got.Status, got.Body), "429later")
	contains(t, got.Error, "the server's limit leaves no time")
}

func TestALaterRunGoesOnFromTheJournal(t *testing.T) {
	t.Parallel()
	journal := t.TempDir() + "/journal"
	s := serve(t, byPath)
	run := func(list string, args ...string) (p *process, sent string) {
		before := len(s.requests())
		p = batchOf(t, s.URL, list, append(args, "--journal", journal, "--parallel", "1", "--attempts", "1")...).start()
		_ = p.Wait()
		for _, r := range s.requests()[before:] {
			sent += r.URL.Path
		}
		return p, sent
	}
	const list = `$U/a?token=secret
$U/404
{"url": "$U/b", "json": {"x": 1, "y": 2}}
{"url": "$U/400", "body": "x"}
{"url": "$U/drop", "body": "x"}
{"url": "$U/500", "body": "x"}
{"url": "$U/502", "method": "PUT"}
`
	_, sent := run(list)
	equal(t, "the first run", sent, "/a/404/b/400/drop/500/502")

	p, sent := run("$U/new\r\n"+strings.Replace(list, `"x": 1, "y": 2`, `"y":2,"x":1`, 1)+"$U/a?token=secret\n", "-H", "Authorization: renewed")
	equal(t, "the second run", sent, "/new/404/400/502/a")
	got := p.says("2 ok, 3 failed, 2 maybe applied, 2 done before").resultsOf(7)
	equal(t, "exit code", p.ProcessState.ExitCode(), 3)
	equal(t, "a write of unknown outcome", fmt.Sprint(got[3].Line, got[3].MaybeApplied, got[3].Attempts), "6 true 0")

	_, sent = run(list, "--idempotent")
	equal(t, "a run that may repeat writes", sent, "/404/400/drop/500/502")
	_, sent = run(list)
	equal(t, "the run after that", sent, "/404/400/502")

	content, err := os.ReadFile(journal)
	must(t, err)
	equal(t, "a URL or secret in the journal", strings.Contains(string(content), "secret") || strings.Contains(string(content), "127."), false)
}

// The sample was written by a run of its list, and must be read by every later release.
func TestAVersion1JournalOpens(t *testing.T) {
	t.Parallel()
	list, err := os.ReadFile("testdata/batch-v1.jsonl")
	must(t, err)
	journal, err := os.ReadFile("testdata/batch-v1.journal")
	must(t, err)
	s := serve(t, byPath)
	p := batchOf(t, "", string(list), "--journal", "journal", "--proxy", s.URL).file("journal", string(journal))
	got := p.exits(3).says("0 ok, 1 failed, 1 maybe applied, 5 done before").resultsOf(2)
	equal(t, "the write of unknown outcome", string(got[0].ID), `"unknown"`)
	equal(t, "what was sent", s.got(t, 1).URL.Path, "/400")
}
