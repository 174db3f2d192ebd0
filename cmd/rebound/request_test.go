package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRequestsAreAsCurlSendsThem(t *testing.T) {
	t.Parallel()
	const form, json, lines = "application/x-www-form-urlencoded", "application/json", "a=1\r\nb=2\n"
	type header = map[string][]string
	for _, c := range []struct {
		path       string
		flags      []string
		line, body string
		header     header
	}{
		{"", nil, "GET /", "", header{"Accept": {"*/*"}, "Content-Type": nil}},
		{"/a/../b%2Fc/é|?q=%2f#part", nil, "GET /b%2Fc/%C3%A9%7C?q=%2f", "", nil},
		{"/\r\n", []string{"-o", "-", "-m", "0"}, "GET /", "", nil},
		{"", []string{"-d", "a", "--data", "b"}, "POST /", "a&b", header{"Content-Type": {form}}},
		{"", []string{"-d", ""}, "POST /", "", header{"Content-Type": {form}, "Content-Length": {"0"}}},
		{"", []string{"-d", "@a b#", "-d", "x\ny"}, "POST /", "a=1b=2&x\ny", nil},
		{"", []string{"-d", "@-"}, "POST /", "a=1b=2", nil},
		{"", []string{"-d", "c", "--data-binary", "@-"}, "POST /", "c&" + lines, header{"Content-Type": {form}}},
		{"", []string{"--json", `{"a":`, "--json", "1}"}, "POST /", `{"a":1}`, header{"Content-Type": {json}, "Accept": {json}}},
		{"", []string{"--json", "@a b#", "-H", "content-type: x/y", "-H", "Accept:"}, "POST /", lines, header{"Content-Type": {"x/y"}, "Accept": nil}},
		{"", []string{"-d=x", "-sd==", "-d=", "--data=y"}, "POST /", "=x&==&=&y", nil},
		{"", []string{"-d", "-d=x", "--data", "-d=y", "--silent", "-d=z"}, "POST /", "-d=x&-d=y&=z", nil},
		{"", []string{"-XPATCH", "-fsSLda"}, "PATCH /", "a", nil},
		{"", []string{"-X", "GET", "-d", "a", "-H", "Content-Length: 1"}, "GET /", "a", nil},
		{"", []string{"-d", "a", "-H", "Transfer-Encoding: chunked"}, "POST /", "a", header{"Content-Length": nil}},
		{"", []string{"-T", "./a b#"}, "PUT /a%20b%23", lines, header{"Content-Type": nil}},
		{"/d/?q", []string{"-T", "a b#"}, "PUT /d/a%20b%23?q", lines, nil},
		{"/d", []string{"-T", "a b#"}, "PUT /d", lines, nil},
		{"/d/", []string{"-T", "-"}, "PUT /d/", lines, nil},
		{"", []string{"-H", "A;", "-H", "User-Agent:", "-H", "B: 1, 2\r\n", "-H", "b:3"}, "GET /", "", header{"A": {""}, "User-Agent": nil, "B": {"1, 2", "3"}}},
		{"", []string{"-H", "User-Agent;", "-H", "@headers"}, "GET /", "", header{"User-Agent": {""}, "A": {"1"}, "B": {"2"}}},
		{"", []string{"-u", "a:b:c"}, "GET /", "", header{"Authorization": {"Basic YTpiOmM="}}},
		{"", []string{"-u", "a:b", "-H", "Authorization: X"}, "GET /", "", header{"Authorization": {"X"}}},
	} {
		t.Run(fmt.Sprint(c.flags), func(t *testing.T) {
			t.Parallel()
			s := serve(t, answer(503, ""), answer(200, "ok"))
			get(t, append([]string{strings.TrimPrefix(s.URL, "http://") + c.path}, c.flags...)...).
				input(lines).file("a b#", lines).file("headers", "\ufeffA: 1\r\n\nB: 2\n").exits(0).prints("ok")
			s.got(t, 2)
			for _, r := range s.requests() {
				equal(t, "request", r.Method+" "+r.RequestURI, c.line)
				equal(t, "body", r.body, c.body)
				for name, want := range c.header {
					equal(t, name, fmt.Sprintf("%q", r.Header[name]), fmt.Sprintf("%q", want))
				}
			}
		})
	}
}

func TestRedirectedMethodAndBody(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flags  string
		status int
		want   string
	}{
		{"-d x", 300, "POST x"},
		{"-d x", 301, "GET "},
		{"-d x", 302, "GET "},
		{"-d x", 307, "POST x"},
		{"-d x", 308, "POST x"},
		{"-d x -X POST", 301, "POST x"},
		{"-d x -X POST", 302, "GET "},
		{"-d x -X PUT", 302, "PUT x"},
		{"-d x -X PATCH", 301, "PATCH x"},
		{"-d x -X PATCH", 302, "PATCH x"},
		{"-d x -X PATCH", 303, "GET "},
		{"-d x -X PROPFIND", 302, "PROPFIND x"},
		{"-X PURGE", 302, "PURGE "},
		{"-X DELETE", 303, "GET "},
		{"-T -", 301, "PUT x"},
		{"-T -", 303, "GET "},
	} {
		s := serve(t, redirect(c.status, "new place"), answer(200, "ok"))
		get(t, append(strings.Fields(c.flags), "-L", s.URL+"/dir/old")...).input("x").exits(0).prints("ok")
		r := s.got(t, 2)
		equal(t, fmt.Sprint(c.flags, " after ", c.status), r.Method+" "+r.body, c.want)
		equal(t, "path", r.RequestURI, "/dir/new%20place")
	}
}

func TestARedirectNeedsL(t *testing.T) {
	t.Parallel()
	s := serve(t, redirect(302, "/secret?secret"))
	get(t, s.URL).exits(1).prints("").says("status 302 Found", "add -L").neverSays("secret")
	s.got(t, 1)
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ userinfo, flag, value string }{
		{"", "-u", "a:b"},
		{"", "-H", "Authorization: Basic YTpi"},
		{"a:b@", "-H", ""},
	} {
		other := serve(t, answer(200, ""))
		s := serve(t, redirect(302, "/same"), redirect(302, other.URL))
		url := strings.Replace(s.URL, "//", "//"+c.userinfo, 1)
		get(t, "-L", c.flag, c.value, "-H", "Cookie: c", "-H", "Host: name", "-H", "X-Trace: t", url).exits(0)
		summary := func(r received) string {
			return strings.Join([]string{r.Header.Get("Authorization"), r.Header.Get("Cookie"), r.Host, r.Header.Get("X-Trace")}, "|")
		}
		equal(t, "same origin", summary(s.got(t, 2)), "Basic YTpi|c|name|t")
		equal(t, "other port", summary(other.got(t, 1)), "||"+other.Listener.Addr().String()+"|t")
	}
}

func TestALargeFileIsReplayedUnlessItChanges(t *testing.T) {
	t.Parallel()
	content, path := noise(2<<20), filepath.Join(t.TempDir(), "f")
	must(t, os.WriteFile(path, []byte(content), 0o644))
	s := serve(t, answer(503, ""), answer(200, ""))
	get(t, "-T", path, s.URL).exits(0)
	equal(t, "body", s.got(t, 2).body, content)

	s = serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_ = os.WriteFile(path, []byte("new"+content), 0o644)
		w.WriteHeader(http.StatusServiceUnavailable)
	}, answer(200, ""))
	get(t, "-T", path, s.URL).exits(1).says("changed while it was being sent")
}

func TestALargeFormIsReplayedFromItsFile(t *testing.T) {
	t.Parallel()
	content := noise(11 << 20)
	s := serve(t, answer(503, "", "Retry-After", "0"), answer(200, ""))
	p := get(t, "-F", "a=1", "-F", "f=@big;filename=x\r\ny", "-F", "b=2", s.URL).file("big", content)
	p.Env = append(p.Env, "TMPDIR="+p.path("missing"), "TMP="+p.path("missing")) // so no copy can be made
	p.exits(0)
	r := s.got(t, 2)
	equal(t, "the two bodies", r.body, s.requests()[0].body)
	equal(t, "length", r.ContentLength, int64(len(r.body)))
	contains(t, strings.Replace(r.body, content, "FILE", 1), `filename="x%0D%0Ay"`, "\r\n\r\nFILE\r\n--", "name=\"b\"\r\n\r\n2\r\n--")
}
