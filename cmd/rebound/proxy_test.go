package main

import (
	"net/url"
	"runtime"
	"strings"
	"testing"
)

// remote returns the arguments that reach s under a name, since the proxy
// variables pass localhost by.
func remote(t *testing.T, s *server) []string {
	u, err := url.Parse(s.URL)
	must(t, err)
	return []string{"--resolve", "app.test:" + u.Port() + ":127.0.0.1", "http://app.test:" + u.Port()}
}

func (p *process) env(variables ...string) *process {
	p.Env = append(p.Env, variables...)
	return p
}

func TestProxyVariablesInLowerCaseWin(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("variables have no case there")
	}
	urls := strings.NewReplacer("$A", serve(t, answer(200, "A")).URL, "$B", serve(t, answer(200, "B")).URL)
	target := remote(t, serve(t, answer(200, "direct")))
	for variables, want := range map[string]string{
		"http_proxy=$A HTTP_PROXY=$B":                     "A",
		"http_proxy=$A HTTP_PROXY=%":                      "A",
		"http_proxy= HTTP_PROXY=$B":                       "B",
		"http_proxy=$A\r":                                 "A",
		"all_proxy=$A ALL_PROXY=$B":                       "A",
		"http_proxy=$A no_proxy=app.test NO_PROXY=b.test": "direct",
		"http_proxy=$A no_proxy=b.test NO_PROXY=app.test": "A",
		"all_proxy=$A no_proxy=app.test NO_PROXY=b.test":  "direct",
		"all_proxy=$A no_proxy=b.test NO_PROXY=app.test":  "A",
	} {
		p := get(t, target...).env(strings.Split(urls.Replace(variables), " ")...).exits(0)
		equal(t, variables, p.stdout.String(), want)
	}
}

func TestABadProxyVariableIsAUsageError(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(200, ""))
	for _, name := range []string{"http_proxy", "all_proxy"} {
		for _, value := range []string{
			"http://u:secret%ss@127.0.0.1:1", `http://corp\u:secret@127.0.0.1:1`, "http://127.0.0.1:1/secret@127.0.0.1:1",
			"u:secret@127.0.0.1:99999", "socks4://u:secret@127.0.0.1:1",
		} {
			get(t, "-s", s.URL).env(name + "=" + value).exits(2).says(name + ": ").neverSays("secret")
		}
	}
	get(t, s.URL, "--mirror", "https://127.0.0.1:1").env("https_proxy=%").exits(2).says("https_proxy: ")
	s.got(t, 0)
}

func TestABadProxyVariableMattersOnlyWhereItIsRead(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(200, ""))
	get(t, s.URL).env("https_proxy=%").exits(0)
	get(t, s.URL).env("http_proxy=%", "no_proxy=127.0.0.1").exits(0)
	get(t, s.URL, "-x", "").env("http_proxy=%").exits(0)

	// Exit code 2 would promise that nothing was sent.
	get(t, "-L", serve(t, redirect(302, "https://127.0.0.1:1")).URL).env("https_proxy=%").exits(1).says("https_proxy: ")
}
