package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAMirrorTakesOverAfterAnyFailure(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		failure  http.HandlerFunc
		requests int
	}{
		"404":         {answer(404, ""), 1},
		"503":         {answer(503, ""), 2},
		"no answer":   {drop, 2},
		"a wrong sum": {answer(200, "forged"), 1},
		"a cut body":  {partly("much longer", 9, drop), 2},
		"a redirect":  {redirect(302, "/"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, good, spare := serve(t, c.failure), serve(t, answer(200, "good")), serve(t, drop)
			get(t, "--attempts", "2", "--sha256", sum("good"), "-w", "%{http_code} %{url_effective}", "-O", first.URL+"/f",
				"--mirror", refused, "--mirror", good.URL+"/other", "--mirror", spare.URL).
				exits(0).prints("200 "+good.URL+"/other").holds("f", "good").leaves("f")
			first.got(t, c.requests)
			spare.got(t, 0)
		})
	}
}

func TestOnlyTheLastSourceIsShown(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"-i", "--fail-with-body", "--no-fail", "-D-"} {
		p := get(t, flag, serve(t, answer(404, "page")).URL, "--mirror", serve(t, answer(200, "good")).URL).exits(0)
		if got := p.stdout.String(); !strings.HasSuffix(got, "good") || strings.Contains(got, "page") || strings.Contains(got, "Not Found") {
			t.Errorf("%s printed %q", flag, got)
		}
	}
}

func TestNoMirrorAddsToWhatWasPrinted(t *testing.T) {
	t.Parallel()
	mirror := serve(t, answer(200, "abcd"))
	get(t, serve(t, partly("abcd", 2, drop)).URL, "--mirror", mirror.URL).exits(75).prints("ab")
	mirror.got(t, 0)
}

func TestSourcesAreWorthTryingLaterIfOneIs(t *testing.T) {
	t.Parallel()
	gone := serve(t, answer(404, "")).URL
	get(t, gone, "--mirror", gone).exits(1)
	get(t, refused, "--mirror", gone).exits(75)
	get(t, gone, "--mirror", refused).exits(75)
}

func TestAMirrorGetsNoCredentials(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-u me:secret", "--oauth2-bearer secret -b a=secret", "-H X-Api-Key:secret -H Private-Token:secret -H Host:secret", "-H sid:secret -e http://a.test/secret", "-G -d secret"} {
		// The mirror is on the first URL's own host, and redirects there too.
		s := serve(t, answer(404, ""), redirect(302, "/moved"), answer(200, ""))
		url := strings.Replace(s.URL, "//", "//me:secret@", 1)
		get(t, append(strings.Fields(flags), "-L", "-H", "accept: a/b", "-A", "me", "-H", `If-Match: "1"`, url, "--mirror", s.URL+"/copy")...).exits(0).neverSays("secret")
		s.got(t, 3)
		for _, r := range s.requests()[1:] {
			if sent := fmt.Sprint(r.Host, r.RequestURI, r.Header); strings.Contains(sent, "secret") || strings.Contains(sent, "Authorization") {
				t.Errorf("with %s the mirror got %s", flags, sent)
			}
			equal(t, "harmless headers", fmt.Sprint(r.Header["Accept"], r.UserAgent(), r.Header["If-Match"]), `[a/b]me["1"]`)
		}
	}

	mirror := serve(t, answer(200, ""))
	get(t, "-u", "me:secret", serve(t, answer(404, "")).URL, "--mirror", strings.Replace(mirror.URL, "//", "//a:b@", 1)).exits(0)
	equal(t, "the login in its own URL", mirror.got(t, 1).Header.Get("Authorization"), "Basic YTpi")
}
