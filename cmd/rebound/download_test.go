package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// ranged serves content or a range of it, under the ETag "1" unless one is set.
func ranged(content string, header ...string) http.HandlerFunc {
	return with(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	}, append([]string{"Etag", `"1"`}, header...)...)
}

func gzipped(t *testing.T, content string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, content)
	must(t, err)
	must(t, w.Close())
	return packed.String()
}

func TestAFileStartsOverOnANodeWithAnotherETag(t *testing.T) {
	t.Parallel()
	content := noise(100_000)
	s := serve(t, with(partly(content, 40_000, drop), "Etag", `"0"`, "Accept-Ranges", "bytes"), ranged(content))
	get(t, "-o", "f", "--sha256", sum(content), s.URL).exits(0).holds("f", content).leaves("f")
}

func TestStartingOverEndsWithTheAttempts(t *testing.T) {
	t.Parallel()
	for flags, starts := range map[string]int{"": 5, "--attempts 2": 2, "--retry 2": 3} {
		var version atomic.Int32
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			partly(fmt.Sprintf("%03d and more", version.Add(1)), 3, drop)(w, r)
		})
		get(t, append(strings.Fields(flags), "-o", "f", s.URL)...).file("f", "good").
			exits(75).says(fmt.Sprint("gave up on attempt ", starts)).holds("f", "good").leaves("f")
		s.got(t, 2*starts-1) // each start but the last tries to resume
	}
}

func TestMaxTimeUnderRetryLimitsEachDownload(t *testing.T) {
	t.Parallel()
	content := noise(100_000)
	stalls := partly(content, 40_000, hang)
	get(t, "--retry", "1", "-m", "2", "-o", "f", serve(t, stalls, answer(200, content)).URL).
		exits(0).says("bytes: -m of 2s exceeded; starting over").holds("f", content).leaves("f")

	s := serve(t, stalls)
	get(t, "--retry", "1", "-m", "2", "-o", "f", s.URL).exits(75).says("gave up on attempt 2").leaves()
	s.got(t, 2)

	s = serve(t, stalls)
	get(t, "--retry", "1", "-m", "2", s.URL).exits(75).prints(content[:40_000]) // which cannot be taken back
	s.got(t, 1)
}

func TestAWriteNeverStartsOver(t *testing.T) {
	t.Parallel()
	s := serve(t, redirect(303, "/result"), partly("old old", 3, drop), answer(200, "new new"))
	get(t, "-L", "-d", "x", "-o", "f", s.URL).exits(3).leaves()
	s.got(t, 3)
}

func TestAnExpiredLinkIsRenewed(t *testing.T) {
	t.Parallel()
	content := noise(100_000)
	store := serve(t, with(partly(content, 40_000, drop), "Etag", `"1"`, "Accept-Ranges", "bytes"), answer(403, "expired"), ranged(content))
	issuer := serve(t, redirect(302, store.URL+"/f?sig=old"), redirect(302, store.URL+"/f?sig=new"))
	get(t, "-L", "-u", "a:b", issuer.URL).exits(0).prints(content)
	equal(t, "the issuer's login", issuer.got(t, 2).Header.Get("Authorization"), "Basic YTpi")
	r := store.got(t, 3)
	equal(t, "the last request", r.RequestURI+" "+r.Header.Get("Range")+r.Header.Get("Authorization"), "/f?sig=new bytes=40000-")
}

func TestACompressedDownloadResumes(t *testing.T) {
	t.Parallel()
	content := noise(100_000)
	packed := gzipped(t, content)
	s := serve(t, with(partly(packed, 40_000, drop), "Etag", `"1"`, "Content-Encoding", "gzip"), ranged(packed, "Content-Encoding", "gzip"))
	get(t, "--compressed", s.URL).exits(0).prints(content)
	s.got(t, 2)
}

func TestADamagedPackingLeavesNoFile(t *testing.T) {
	t.Parallel()
	packed := gzipped(t, "content")
	s := serve(t, answer(200, packed[:len(packed)-1]+"x", "Content-Encoding", "gzip"))
	get(t, "--compressed", "-o", "f", s.URL).exits(1).says("cannot unpack").leaves()
	s = serve(t, answer(200, packed[:len(packed)-1], "Content-Encoding", "gzip"))
	get(t, "--compressed", "-o", "f", s.URL).exits(75).leaves()
}

func TestARangeResumes(t *testing.T) {
	t.Parallel()
	content := noise(100_000)
	short := answer(206, content[1000:5000], "Etag", `"1"`, "Content-Length", "9000", "Content-Range", "bytes 1000-9999/100000")
	s := serve(t, short, ranged(content))
	get(t, "-r", "1000-9999", s.URL).exits(0).prints(content[1000:10_000])
	equal(t, "the second range", s.got(t, 2).Header.Get("Range"), "bytes=5000-9999")
}
