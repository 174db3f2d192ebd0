package main

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

// statusLines returns the statuses in printed heads.
func statusLines(text string) string {
	return strings.Join(regexp.MustCompile(`HTTP/1.1 \d+`).FindAllString(text, -1), ", ")
}

func TestHeadsAreThoseOfEachHopsLastAttempt(t *testing.T) {
	t.Parallel()
	for flag, body := range map[string]string{"-i": "ok", "-I": "", "-D-": "ok"} {
		s := serve(t, answer(503, "busy"), redirect(302, "/new"), answer(429, "busy"), answer(200, "ok"))
		p := get(t, flag, "-L", "-w", "|%{http_code} %{num_retries} %{num_redirects}", s.URL).exits(0)
		equal(t, flag, statusLines(p.stdout.String()), "HTTP/1.1 302, HTTP/1.1 200")
		parts := strings.Split(p.stdout.String(), "\r\n\r\n")
		equal(t, "after the heads of "+flag, parts[len(parts)-1], body+"|200 2 1")
	}
}

func TestHeadsAreWrittenOnceForADownloadThatBreaks(t *testing.T) {
	t.Parallel()
	for _, second := range []string{"old old", "new new"} { // resumed, and started over
		s := serve(t, partly("old old", 3, drop), answer(200, second))
		p := get(t, "-D", "-", "-o", "f", "-w", "%{size_download}", s.URL).exits(0).holds("f", second)
		equal(t, "heads", statusLines(p.stdout.String()), "HTTP/1.1 200")
		contains(t, p.stdout.String(), "\r\n\r\n7")
	}
}

func TestOnlyTheLastErrorBodyIsPrinted(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(503, "first"), answer(503, "last"))
	get(t, "--retry", "1", "--fail-with-body", "-w", " %{http_code} %{exitcode}", s.URL).exits(75).prints("last 503 75")
}

func TestWriteOutAsJSON(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(404, "gone", "X-Note", `a "b"`))
	p := get(t, "-o", "f", "-w", `{"All":%{json},"Header":%{header_json}}`, s.URL).exits(0)
	var got struct {
		All    map[string]any
		Header map[string][]string
	}
	must(t, json.Unmarshal([]byte(p.stdout.String()), &got))
	equal[any](t, "http_code", got.All["http_code"], 404.0)
	equal[any](t, "redirect_url", got.All["redirect_url"], nil)
	equal(t, "x-note", strings.Join(got.Header["x-note"], "|"), `a "b"`)
}

func TestVerboseShowsEachAttemptButNoCredential(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(503, "", "Set-Cookie", "id=secret"), redirect(302, "/new?page=2&X-Amz-Signature=secret"), answer(200, "ok", "X-Note", "a\u009b2Jb"))
	get(t, "-svL", "-u", "me:secret", "-b", "a=secret", "-H", "X-Api-Key: secret", "-H", "X-Trace: t", s.URL+"/?token=secret").
		exits(0).prints("ok").
		says("> GET /?token=[hidden] HTTP/1.1\n", "> Authorization: [hidden]\n", "> X-Trace: t\n", "< HTTP/1.1 503 ", "page=2", `< X-Note: a\u009b2Jb`).
		neverSays("secret", "bWU6", "\u009b", "retrying")
}
