package main

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A file of 10,000 bytes is cut after 4,000, and the last KiB of those is
// asked for again.
const (
	cutAt   = 4000
	theRest = "bytes=2976-"
)

// The versions differ only where the overlap cannot show it.
var (
	oldFile = "old" + noise(9997)
	newFile = "new" + noise(9997)
)

const (
	longAgo  = "Mon, 01 Jan 2024 00:00:00 GMT"
	lessLong = "Tue, 02 Jan 2024 00:00:00 GMT"
)

func cut(content string, header ...string) http.HandlerFunc {
	return with(partly(content, cutAt, drop), header...)
}

var cutOld = cut(oldFile, "Etag", `"1"`)

// dated serves content under a Last-Modified and no ETag.
func dated(content, modified string) http.HandlerFunc {
	at, _ := http.ParseTime(modified)
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", at, strings.NewReader(content))
	}
}

// without hides a header of the request.
func without(name string, then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del(name)
		then(w, r)
	}
}

// continuing saves f under -C -, with one attempt.
func continuing(t *testing.T, args ...string) *process {
	return get(t, slices.Concat([]string{"-C", "-", "-o", "f", "--attempts", "1"}, args)...)
}

// then returns a run in p's directory.
func (p *process) then(next *process) *process {
	next.Dir = p.Dir
	return next
}

func (p *process) again(more ...string) *process {
	return p.then(command(p.t, slices.Concat(p.Args[1:], more)...))
}

// kept returns the path of the part's file with the given ending.
func (p *process) kept(ending string) string {
	p.t.Helper()
	paths, _ := filepath.Glob(p.path(".rebound-*" + ending))
	if len(paths) != 1 {
		p.t.Fatalf("no one %s among %q", ending, p.files())
	}
	return paths[0]
}

func (s *server) ranges() string {
	var ranges []string
	for _, r := range s.requests() {
		ranges = append(ranges, r.Header.Get("Range"))
	}
	return strings.Join(ranges, "|")
}

func TestTheNextRunAsksForTheRest(t *testing.T) {
	t.Parallel()
	packed := gzipped(t, oldFile)
	chunked := func(w http.ResponseWriter, r *http.Request) {
		answer(200, oldFile[:cutAt], "Etag", `"1"`)(w, r)
		w.(http.Flusher).Flush()
		drop(w, r)
	}
	for name, c := range map[string]struct {
		first, second http.HandlerFunc
		flags, want   string
	}{
		"an ETag":                  {cutOld, ranged(oldFile), "", oldFile},
		"only Last-Modified":       {cut(oldFile, "Last-Modified", longAgo), dated(oldFile, longAgo), "", oldFile},
		"no length":                {chunked, ranged(oldFile), "", oldFile},
		"a sum":                    {cutOld, ranged(oldFile), "--sha256 " + sum(oldFile), oldFile},
		"nothing to unpack":        {cutOld, ranged(oldFile), "--compressed", oldFile},
		"a file that stays packed": {cut(packed, "Etag", `"1"`, "Content-Encoding", "gzip"), ranged(packed, "Content-Encoding", "gzip"), "", packed},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, c.first, c.second)
			p := continuing(t, append(strings.Fields(c.flags), s.URL)...).file("f", "good").exits(75).says("keeps 4000 bytes").holds("f", "good")
			p.again().exits(0).holds("f", c.want).leaves("f")
			equal(t, "ranges", s.ranges(), "|"+theRest)
		})
	}
}

func TestAChangedFileIsNeverJoinedToTheOldPart(t *testing.T) {
	t.Parallel()
	now, v2 := time.Now().UTC().Format(http.TimeFormat), ranged(newFile, "Etag", `"2"`)
	// lies answers the request for the rest, and v2 any other.
	lies := func(status int, body string, header ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") == "" {
				v2(w, r)
				return
			}
			answer(status, body, append([]string{"Etag", `"1"`}, header...)...)(w, r)
		}
	}
	rest := newFile[2976:]
	for name, c := range map[string][2]http.HandlerFunc{
		"another ETag":           {cutOld, v2},
		"If-Range is ignored":    {cutOld, without("If-Range", v2)},
		"Range is ignored":       {cutOld, without("Range", v2)},
		"no validator":           {cut(oldFile), without("If-Range", dated(newFile, ""))},
		"the validator has gone": {cutOld, without("If-Range", dated(newFile, longAgo))},
		"a weak ETag":            {cut(oldFile, "Etag", `W/"1"`), without("If-Range", ranged(newFile, "Etag", `W/"1"`))},
		"another date":           {cut(oldFile, "Last-Modified", longAgo), without("If-Range", dated(newFile, lessLong))},
		"a date of this second":  {cut(oldFile, "Last-Modified", now, "Date", now), dated(newFile, now)},
		"another digest":         {cut(oldFile, "Etag", `"1"`, "Repr-Digest", "sha-256=:a:"), ranged(newFile, "Repr-Digest", "sha-256=:b:")},
		"the same ETag":          {cut(strings.Repeat("x", 10_000), "Etag", `"1"`), ranged(newFile)},
		"another length":         {cut(oldFile+"more", "Etag", `"1"`), ranged(newFile)},
		"416":                    {cutOld, lies(416, "")},
		"a range under 200":      {cutOld, lies(200, rest)},
		"no Content-Range":       {cutOld, lies(206, rest)},
		"a wrong offset":         {cutOld, lies(206, rest, "Content-Range", "bytes 0-7023/10000")},
		"a range that is not so": {cutOld, lies(206, newFile[:7024], "Content-Range", "bytes 2976-9999/10000")},
		"a range that runs over": {cutOld, lies(206, rest+"more", "Content-Range", "bytes 2976-9999/10000")},
		"a range with no news":   {cutOld, lies(206, rest[:1024], "Content-Range", "bytes 2976-3999/10000")},
		"another encoding":       {cutOld, lies(206, rest, "Content-Range", "bytes 2976-9999/10000", "Content-Encoding", "br")},
	} {
		t.Run(name, func(t *testing.T) {
			continuing(t, serve(t, c[0], c[1]).URL).exits(75).again().exits(0).holds("f", newFile).leaves("f")
		})
	}
}

func TestAPartBelongsToOneRequest(t *testing.T) {
	t.Parallel()
	for _, second := range []string{"/b", "/a?v=2", "/a -H Accept-Language:de", "/a -H Host:other.test"} {
		s := serve(t, cutOld, ranged(newFile))
		p := continuing(t, s.URL+"/a").exits(75)
		p.then(continuing(t, strings.Fields(s.URL+second)...)).exits(0).holds("f", newFile).leaves("f")
	}
}

func TestOnlyTheQueryOfARedirectMayChange(t *testing.T) {
	t.Parallel()
	for link, want := range map[string]string{"/v1?sig=new": "|" + theRest, "/v2?sig=old": "|"} {
		store := serve(t, cutOld, ranged(oldFile))
		issuer := serve(t, redirect(302, store.URL+"/v1?sig=old"), redirect(302, store.URL+link))
		p := continuing(t, "-L", "-u", "me:secret", issuer.URL+"/secret?secret").exits(75)
		record, err := os.ReadFile(p.kept(".record"))
		must(t, err)
		for _, private := range []string{"secret", "sig", "127.0.0.1"} {
			equal(t, private+" in the record", strings.Contains(string(record), private), false)
		}
		p.again("-u", "me:renewed").exits(0).holds("f", oldFile).leaves("f")
		equal(t, "ranges at "+link, store.ranges(), want)
		equal(t, "ranges at the issuer", issuer.ranges(), "|")
	}
}

func TestOnlyItsOwnMirrorContinuesAPart(t *testing.T) {
	t.Parallel()
	down := answer(503, "")
	mirror := serve(t, cutOld, ranged(oldFile))
	continuing(t, serve(t, down).URL, "--mirror", mirror.URL).exits(75).again().exits(0).holds("f", oldFile).leaves("f")
	equal(t, "ranges", mirror.ranges(), "|"+theRest)

	continuing(t, serve(t, cutOld).URL, "--mirror", serve(t, ranged(newFile)).URL).exits(0).holds("f", newFile).leaves("f")
}

func TestARangeIsContinuedWithinItsBounds(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(206, oldFile[1000:5000], "Etag", `"1"`, "Content-Length", "8000", "Content-Range", "bytes 1000-8999/10000"), ranged(oldFile))
	continuing(t, "-r", "1000-8999", s.URL).exits(75).again().exits(0).holds("f", oldFile[1000:9000]).leaves("f")
	equal(t, "ranges", s.ranges(), "bytes=1000-8999|bytes=3976-8999")
}

func TestAServerMaySendTheRestInPieces(t *testing.T) {
	t.Parallel()
	s := serve(t, cutOld, answer(206, oldFile[2976:7000], "Etag", `"1"`, "Content-Range", "bytes 2976-6999/10000"), ranged(oldFile))
	continuing(t, "--sha256", sum(oldFile), s.URL).exits(75).again().exits(0).holds("f", oldFile).leaves("f")
	equal(t, "ranges", s.ranges(), "|"+theRest+"|bytes=5976-")
}

func TestWhatCannotBeContinuedIsNotKept(t *testing.T) {
	t.Parallel()
	for flags, first := range map[string]http.HandlerFunc{
		"-o f":              cut(oldFile),
		"-o f -i":           cutOld,
		"-o f -X POST":      cutOld,
		"-OJ":               cutOld,
		"-o f --compressed": cut(gzipped(t, oldFile), "Etag", `"1"`, "Content-Encoding", "gzip"),
	} {
		command(t, strings.Fields("curl --attempts 1 -C - "+flags+" "+serve(t, first).URL+"/f")...).exits(18).says("keeps nothing").leaves()
	}
}

func TestAnErrorPageNeverTouchesAPart(t *testing.T) {
	t.Parallel()
	for _, bad := range []http.HandlerFunc{answer(404, "page"), answer(503, "page"), redirect(302, "/login")} {
		s := serve(t, cutOld, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Healed") == "" {
				bad(w, r)
				return
			}
			ranged(oldFile)(w, r)
		})
		p := command(t, "curl", "--attempts", "1", "-C", "-", "-o", "f", s.URL).file("f", "good").exits(18)
		p.again().exits(33).holds("f", "good")
		p.again("-H", "Healed: 1").exits(0).holds("f", oldFile).leaves("f")
		equal(t, "the last range", s.requests()[len(s.requests())-1].Header.Get("Range"), theRest)
	}
	command(t, "curl", "-C", "-", "-o", "f", serve(t, answer(404, "page")).URL).exits(0).holds("f", "page").leaves("f")
}

func TestOneServerErrorDoesNotCostThePart(t *testing.T) {
	t.Parallel()
	s := serve(t, cutOld, answer(500, ""), ranged(oldFile))
	continuing(t, s.URL).exits(75).again().exits(1).again().exits(0).holds("f", oldFile).leaves("f")
	equal(t, "ranges", s.ranges(), "|"+theRest+"|"+theRest)
}

func TestAWrongSumEndsAPart(t *testing.T) {
	t.Parallel()
	s := serve(t, cutOld, ranged(newFile))
	continuing(t, "--sha256", sum(newFile), s.URL).exits(75).again().exits(0).holds("f", newFile).leaves("f")
	equal(t, "ranges", s.ranges(), "|"+theRest+"|")
	continuing(t, "--sha256", sum(oldFile), s.URL).exits(1).leaves()
}

func TestAPartGoesWhenTheTargetIsCurrent(t *testing.T) {
	t.Parallel()
	continuing(t, serve(t, cutOld, answer(304, "")).URL).file("f", "good").exits(75).again().exits(0).holds("f", "good").leaves("f")
}

func TestTheLongestNameIsContinued(t *testing.T) {
	t.Parallel()
	name, s := strings.Repeat("n", 255), serve(t, cutOld, ranged(oldFile))
	get(t, "--attempts", "1", "-C-", "-O", s.URL+"/"+name).exits(75).again().exits(0).holds(name, oldFile).leaves(name)
	equal(t, "ranges", s.ranges(), "|"+theRest)
}

func TestDamagedFilesAreNotTrusted(t *testing.T) {
	t.Parallel()
	replace := func(old, with string) func(string) string {
		return func(text string) string { return strings.Replace(text, old, with, 1) }
	}
	for name, c := range map[string]struct {
		file   string
		damage func(string) string
		ranges string
	}{
		"a later version":    {".record", replace("part 1", "part 2"), "|"},
		"a torn record":      {".record", func(text string) string { return text[:len(text)/2] }, "|"},
		"a mixed record":     {".record", replace(`"size":4000`, `"size":3000`), "|"},
		"an empty record":    {".record", func(string) string { return "" }, "|"},
		"a short part":       {".part", func(text string) string { return text[:100] }, "|"},
		"another part":       {".part", func(string) string { return strings.Repeat("x", cutAt) }, "|" + theRest + "|"},
		"bytes never synced": {".part", func(text string) string { return text + strings.Repeat("\x00", 9000) }, "|" + theRest},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, cutOld, ranged(oldFile))
			p := continuing(t, s.URL).exits(75)
			text, err := os.ReadFile(p.kept(c.file))
			must(t, err)
			p.file(filepath.Base(p.kept(c.file)), c.damage(string(text))).again().exits(0).holds("f", oldFile).leaves("f")
			equal(t, "ranges", s.ranges(), c.ranges)
		})
	}
}

func TestACompletePartIsCheckedAndPutInPlace(t *testing.T) {
	t.Parallel()
	s := serve(t, cutOld, ranged(oldFile))
	p := continuing(t, s.URL).exits(75)
	record, err := os.ReadFile(p.kept(".record"))
	must(t, err)
	lines := strings.Split(strings.Replace(string(record), `"size":4000`, `"size":10000`, 1), "\n")
	lines[2] = fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(lines[1])))
	p.file(filepath.Base(p.kept(".record")), strings.Join(lines, "\n")).file(filepath.Base(p.kept(".part")), oldFile)
	p.again().exits(0).holds("f", oldFile).leaves("f")
	equal(t, "ranges", s.ranges(), "|bytes=8976-")
}

// The sample was left by a run with these flags. It must never be written anew.
func TestAPartOfVersion1IsContinued(t *testing.T) {
	t.Parallel()
	content := strings.Repeat("0123456789", 300)
	proxy := serve(t, ranged(content))
	p := continuing(t, "-x", proxy.URL, "http://files.test/sample")
	must(t, os.CopyFS(p.Dir, os.DirFS("testdata/part-v1")))
	p.exits(0).holds("f", content).leaves("f")
	equal(t, "ranges", proxy.ranges(), "bytes=976-")
}

func TestAnAttemptThatRanOutOfTimeIsContinued(t *testing.T) {
	t.Parallel()
	s := serve(t, with(partly(oldFile, cutAt, hang), "Etag", `"1"`), ranged(oldFile))
	get(t, "--retry", "1", "-m", "2", "-C", "-", "-o", "f", s.URL).exits(0).says("-m of 2s exceeded; resuming").holds("f", oldFile).leaves("f")
	equal(t, "ranges", s.ranges(), "|"+theRest)
}
