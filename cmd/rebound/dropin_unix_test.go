//go:build unix

package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// curl is `rebound curl` with short waits.
func curl(t *testing.T, args ...string) *process {
	return command(t, append([]string{"curl", "--delay", "1ms"}, args...)...)
}

// refusing returns the URL of a port that is taken, and not listened on.
func refusing(t *testing.T) string {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	must(t, err)
	t.Cleanup(func() { _ = syscall.Close(fd) })
	must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	addr, err := syscall.Getsockname(fd)
	must(t, err)
	return fmt.Sprint("http://127.0.0.1:", addr.(*syscall.SockaddrInet4).Port)
}

func reset(w http.ResponseWriter, _ *http.Request) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.Close()
}

func TestCurlsExitCodes(t *testing.T) {
	t.Parallel()
	secure := newServer(t, partly("content", 3, drop))
	secure.EnableHTTP2, secure.Config.ErrorLog, secure.TLS = true, log.New(io.Discard, "", 0), &tls.Config{MaxVersion: tls.VersionTLS12}
	secure.StartTLS()
	ok, loop := serve(t, answer(200, "content")).URL, serve(t, redirect(302, "/")).URL
	for _, c := range []struct {
		code int
		line string
	}{
		{0, serve(t, answer(404, "")).URL},
		{0, serve(t, answer(503, "")).URL},
		{0, "-f -d x " + loop},
		{1, "gopher" + ok[4:]},
		{1, "--proto =https " + ok},
		{1, "-L --proto-redir =https " + loop},
		{3, "http://127.0.0.1:99999"},
		{3, ok + "/[1-3]"},
		{3, "-L " + serve(t, redirect(302, "http://[")).URL},
		{5, "-x no..name " + ok},
		{6, "http://no..name"},
		{7, refusing(t)},
		{7, "-d x " + refusing(t)},
		{18, serve(t, partly("content", 3, drop)).URL},
		{22, "-f " + serve(t, answer(404, "")).URL},
		{22, "--fail-with-body " + serve(t, answer(503, "")).URL},
		{23, "--output-dir missing " + ok},
		{23, "-D . " + ok},
		{26, "-T missing " + ok},
		{26, "-F a=@missing " + ok},
		{28, "-m 0.1 " + serve(t, hang).URL},
		{28, "--retry 1 -m 0.1 " + serve(t, partly("content", 3, hang)).URL},
		{28, "--attempts 1 --stall-timeout 0.1 " + serve(t, partly("content", 3, hang)).URL},
		{35, "https" + ok[4:]},
		{35, "--tlsv1.3 " + secure.URL},
		{47, "-L " + loop},
		{47, "-L --max-redirs 0 " + serve(t, redirect(302, ok)).URL},
		{52, serve(t, drop).URL},
		{56, serve(t, reset).URL},
		{58, "--cert missing " + secure.URL},
		{60, secure.URL},
		{61, "--compressed " + serve(t, answer(200, "this is not gzip", "Content-Encoding", "gzip")).URL},
		{77, "--cacert missing " + secure.URL},
		{92, "-k " + secure.URL},
	} {
		// Go's own resolver turns down a name with an empty label, and asks nobody.
		p := curl(t, strings.Fields("-o f -w %{exitcode} "+c.line)...).env("GODEBUG=netdns=go")
		p.exits(c.code).prints(fmt.Sprint(c.code)).neverSays("may have been applied")
	}
	curl(t, "-w", "%{exitcode}", "--no-such-flag", ok).exits(2).prints("")
}

func TestCurlExits23WhenNobodyReads(t *testing.T) {
	t.Parallel()
	r, w := pipe(t)
	must(t, r.Close())
	p := curl(t, serve(t, answer(200, "content")).URL)
	p.Stdout = w
	p.exits(23)
}

func TestCurlTellsOfAWriteInDoubtEvenWhenSilent(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		code   int
		flags  string
		answer http.HandlerFunc
	}{
		{0, "-s", answer(502, "")},
		{22, "-sf", answer(504, "")},
		{52, "-s", drop},
		{52, "-sS", drop},
		{18, "-N", partly("content", 3, drop)},
	} {
		s := serve(t, c.answer)
		p := curl(t, c.flags, "-d", "x", s.URL).exits(c.code)
		equal(t, "warnings in "+p.stderr.String(), strings.Count(p.stderr.String(), "may have been applied"), 1)
		s.got(t, 1)
	}
	equal(t, "stderr for a write that was turned down", curl(t, "-sf", "-d", "x", serve(t, answer(400, "")).URL).exits(22).stderr.String(), "")
}

func TestCurlRefusesAGlob(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(200, ""))
	for _, glob := range []string{"/{a,b}", "/[1-9:2]", "/?filter[name]=x", "/a]"} {
		curl(t, "-s", s.URL+glob).exits(3).says("-g", "rebound batch")
	}
	s.got(t, 0)
	curl(t, "-x", s.URL, "http://[::1]:8/?a[]=1").exits(0)
	equal(t, "the request", s.got(t, 1).RequestURI, "http://[::1]:8/?a[]=1")
}
