package main

import (
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestExitCodes(t *testing.T) {
	t.Parallel()
	type answers = []http.HandlerFunc
	ok := answer(200, "ok")
	garbage := func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "this is not HTTP\r\n\r\n")
	}
	for name, c := range map[string]struct {
		flags          string
		answers        answers
		code, requests int
	}{
		"500":                       {"", answers{answer(500, "")}, 1, 1},
		"--retry-status":            {"--retry-status 408 --retry-status 500-501", answers{answer(408, ""), answer(501, ""), ok}, 0, 3},
		"a listed 202 is not done":  {"--retry-status 202", answers{answer(202, "")}, 75, 5},
		"--attempts none":           {"--attempts none --max-delay 0", append(answers{drop, drop, drop, drop, drop, drop}, ok), 0, 7},
		"not HTTP":                  {"", answers{garbage}, 1, 1},
		"POST turned down":          {"-d x", answers{answer(429, ""), answer(503, "")}, 75, 5},
		"POST rejected":             {"-d x", answers{answer(422, "")}, 1, 1},
		"POST 502":                  {"-d x", answers{answer(503, ""), answer(502, "")}, 3, 2},
		"POST 504, told not to":     {"-d x", answers{answer(504, "", "X-Should-Retry", "false")}, 3, 1},
		"POST with a listed status": {"-d x --retry-status 500", answers{answer(500, "")}, 3, 1},
		"POST dropped":              {"-d x", answers{drop}, 3, 1},
		"POST with no body dropped": {"-X POST", answers{drop}, 3, 1},
		"POST answered in garbage":  {"-d x", answers{garbage}, 3, 1},
		"POST answered in part":     {"-d x", answers{partly("abcd", 2, drop)}, 3, 1},
		"POST, result unavailable":  {"-d x -L", answers{redirect(303, "/result"), answer(503, "")}, 3, 6},
		"POST, result not followed": {"-d x", answers{redirect(303, "/result")}, 3, 1},
		"POST moved":                {"-d x", answers{redirect(308, "/new")}, 1, 1},
		"POST --idempotent":         {"-d x --idempotent", answers{drop}, 75, 5},
		"POST with a key":           {"-d x -H idempotency-key:1", answers{drop}, 75, 5},
		"POST with an unset key":    {"-d x -H Idempotency-Key:", answers{drop}, 3, 1},
		"PUT dropped":               {"-d x -X PUT", answers{drop}, 75, 5},
		"POST 500 under --retry":    {"-d x --retry 3", answers{answer(500, "")}, 3, 1},
		"POST, all errors":          {"-d x --retry 3 --retry-all-errors", answers{answer(507, "")}, 3, 1},
		"PROPFIND dropped":          {"-X PROPFIND -d x", answers{drop}, 75, 5},
		"own work found done":       {"-d x -X PUT -H If-None-Match:*", answers{drop, answer(412, "")}, 3, 2},
		"own work, under -w":        {"-d x -X PUT -H If-Match:1 -w x", answers{answer(504, ""), answer(412, "")}, 3, 2},
		"a race that was lost":      {"-d x -X PUT -H If-None-Match:*", answers{answer(503, ""), answer(412, "")}, 1, 2},
		"--retry":                   {"--retry 2", answers{answer(408, ""), answer(500, "")}, 75, 3},
		"--retry-all-errors":        {"--retry 2 --retry-all-errors", answers{answer(501, ""), answer(599, ""), ok}, 0, 3},
		"404 is not among them":     {"--retry 2 --retry-all-errors", answers{answer(404, "")}, 1, 1},
		"-w, still failing":         {"-w x", answers{answer(503, "")}, 0, 5},
		"-w -f, still failing":      {"-w x -f", answers{answer(503, "")}, 75, 5},
		"-w, no answer":             {"-w x", answers{drop}, 75, 5},
		"--fail-with-body":          {"--fail-with-body", answers{answer(503, "")}, 75, 5},
		"download keeps breaking":   {"", answers{partly("abcd", 2, drop)}, 75, 5},
		"endless redirects":         {"-L", answers{redirect(302, "/")}, 1, 51},
		"redirect to a file":        {"-L", answers{redirect(302, "file:///nothing")}, 1, 1},
		"redirect to nowhere":       {"-L", answers{answer(302, "")}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, c.answers...)
			get(t, append(strings.Fields(c.flags), s.URL)...).exits(c.code)
			s.got(t, c.requests)
		})
	}
}

func TestAPostThatNeverLeftIsTemporary(t *testing.T) {
	t.Parallel()
	get(t, "-d", "x", refused).exits(75).says("gave up on attempt 5")

	// The handshake never ends, so the limit cuts an attempt that has sent nothing.
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer mute.Close()
	get(t, "-d", "x", "-m", "0.2", "https://"+mute.Addr().String()).exits(75)
}

func TestEachRetryPrintsOnePlainLine(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(503, "busy", "Connection", "close"), drop, answer(200, "ok"))
	p := command(t, "--schedule", "1ms,2ms", "--jitter", "none", "-u", "me:secret", "-H", "X-Key: secret", s.URL+"/secret?secret").exits(0)
	want := regexp.MustCompile(`^rebound: attempt 1 failed: status 503 Service Unavailable; retrying in 1ms\n` +
		`rebound: attempt 2 failed: [ -~]+; retrying in 2ms\n$`)
	if !want.MatchString(p.stderr.String()) {
		t.Errorf("stderr:\n%s", &p.stderr)
	}
	p.neverSays("secret")
	get(t, "http://me:secret@127.0.0.1:1/secret?secret").exits(75).neverSays("secret")
}

func TestAnErrorBodyIsShortAndHarmless(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(400, "bad\r\n\x1b[2Jfield\x07 "+strings.Repeat("x", 1<<20)))
	p := get(t, s.URL).exits(1).prints("").says(`status 400 Bad Request: bad \x1b[2Jfield\a xxx`).neverSays("\x1b", "\r")
	if got := p.stderr.String(); len(got) > 2000 || strings.Count(got, "\n") != 1 {
		t.Errorf("stderr has %d bytes in %d lines", len(got), strings.Count(got, "\n"))
	}

	endless := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		w.(http.Flusher).Flush()
		hang(w, r)
	})
	get(t, "--stall-timeout", "none", endless.URL).exits(1).says("404")
}

func TestSilence(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(503, ""))
	equal(t, "stderr under -s", get(t, "-s", s.URL).exits(75).stderr.String(), "")
	get(t, "-fsSL", s.URL).exits(75).says("status 503").neverSays("retrying")
	get(t, "-s", "--attempts", "0", s.URL).exits(2).says("--attempts")
}

func TestMaxTimeBoundsTheDownload(t *testing.T) {
	t.Parallel()
	s := serve(t, partly("abcd", 2, hang))
	get(t, "-m", "0.3", "--stall-timeout", "none", s.URL).exits(75).says("-m of 300ms exceeded")
	get(t, "-m", "0.3", "--stall-timeout", "none", "-o", "f", s.URL).exits(75).says("-m of 300ms exceeded").leaves()
}

func TestRedirectsShareOneBudget(t *testing.T) {
	t.Parallel()
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(100 * time.Millisecond)
		redirect(302, "/")(w, r)
	})
	get(t, "-L", "--budget", "0.5", s.URL).exits(75).says("raise --budget")
}

func TestAChangedDownloadIsNotSpliced(t *testing.T) {
	t.Parallel()
	changing := func() string { return serve(t, partly("old old", 3, drop), answer(200, "new new")).URL }
	get(t, changing()).exits(75).says("broke off after 3 bytes").prints("old")
	get(t, "-o", "f", changing()).file("f", "good").exits(0).says("starting over").holds("f", "new new").leaves("f")
}

func TestNotModifiedKeepsTheFile(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(304, ""))
	get(t, "-H", `If-None-Match: "1"`, "-o", "f", s.URL).file("f", "good").exits(0).holds("f", "good").leaves("f")
}

func TestOutputReplacesTheFile(t *testing.T) {
	t.Parallel()
	s := serve(t, partly("new", 1, drop), answer(200, "new"), answer(204, ""))
	get(t, "-o", "f", s.URL).file("f", "old and long").exits(0).prints("").holds("f", "new").leaves("f")
	get(t, "-o", "f", s.URL).file("f", "old").exits(0).holds("f", "")
}

func TestGzipIsNeitherAskedForNorUnpacked(t *testing.T) {
	t.Parallel()
	packed := gzipped(t, "content")
	s := serve(t, answer(200, packed, "Content-Encoding", "gzip"))
	get(t, s.URL).exits(0).prints(packed)
	equal(t, "Accept-Encoding", s.got(t, 1).Header.Get("Accept-Encoding"), "")
}

func TestCacert(t *testing.T) {
	t.Parallel()
	s := newServer(t, answer(503, ""), answer(200, "ok"))
	s.EnableHTTP2, s.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	s.StartTLS()
	get(t, "-d", "x", s.URL).exits(1).says("certificate").neverSays("retrying")
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	get(t, "--cacert", "ca", "-d", "x", s.URL).file("ca", string(ca)).exits(0).prints("ok")
	r := s.got(t, 2)
	equal(t, "request", r.Proto+" "+r.body, "HTTP/2.0 x")
}
