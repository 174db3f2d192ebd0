package test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rebound/rebound"
)

func TestAnyEvidenceOfSendingUndoesTheProof(t *testing.T) {
	type evidence func(*httptrace.ClientTrace, io.Reader)
	read := func(_ *httptrace.ClientTrace, body io.Reader) { _, _ = body.Read(make([]byte, 1)) }
	nothing := func(*httptrace.ClientTrace, io.Reader) {}
	for name, c := range map[string]struct {
		before, after evidence // GetConn
		resent        bool
	}{
		"a header field":  {nothing, func(tr *httptrace.ClientTrace, _ io.Reader) { tr.WroteHeaderField("Host", nil) }, false},
		"the headers":     {nothing, func(tr *httptrace.ClientTrace, _ io.Reader) { tr.WroteHeaders() }, false},
		"a Read":          {nothing, read, false},
		"a signer's Read": {read, nothing, true},
	} {
		bubble(t, name, func(t *testing.T) {
			for kind, body := range map[string]io.Reader{"bytes": strings.NewReader("order"), "stream": &counted{Reader: strings.NewReader("order")}} {
				equal(t, kind, retried(quick(), request(t.Context(), "POST", mockURL, body), func(req *http.Request) (*http.Response, error) {
					trace := httptrace.ContextClientTrace(req.Context())
					c.before(trace, req.Body)
					trace.GetConn("")
					c.after(trace, req.Body)
					return nil, errReset
				}), c.resent)
			}
		})
	}
}

func TestConditionalWriteAfterALostAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			method, query string
			headers       []string
			status        int
		}{
			{"PUT", "", []string{"If-None-Match", "*"}, 412},
			{"PUT", "", []string{"If-None-Match", "*"}, 409}, // as Azure answers it
			{"DELETE", "", []string{"If-Match", `"a"`}, 412},
			{"PUT", "", []string{"If-Unmodified-Since", longAgo}, 412},
			{"PUT", "", []string{"X-Goog-If-Generation-Match", "0"}, 412},
			{"PUT", "?a=b&ifGenerationMatch=0", nil, 412},
			{"PATCH", "", []string{"If-Match", `"a"`, "Idempotency-Key", "k"}, 412},
		} {
			send := func(steps ...step) (*rig, result) {
				r := newRig(play(append(steps, answer(c.status))...), quick())
				return r, fetch(r, request(t.Context(), c.method, mockURL+c.query, nil, c.headers...))
			}
			for _, lost := range []step{traced(true, fail(errReset)), answer(504), hang} {
				r, got := send(lost, answer(503))
				wantText(t, asError(t, got.err, rebound.ReasonUnsafe, 3), fmt.Sprint(c.status))
				r.wantGiveUp(t, rebound.ReasonUnsafe)
			}
			_, got := send(answer(429), answer(503), traced(false, fail(errRefused)))
			got.want(t, c.status)
		}
		after502 := func(method string, status int, headers ...string) {
			fetch(newRig(play(answer(502), answer(status)), quick()), request(t.Context(), method, mockURL, nil, headers...)).want(t, status)
		}
		after502("GET", 412, "If-Match", `"a"`)
		after502("PUT", 412)
		after502("DELETE", 404)
		for query, status := range map[string]int{"?iface=eth0": 409, "?a=b&ifName=eth0": 409, "?diff=ifMatch": 409, "?if_seq_no=3": 0} {
			got := fetch(newRig(play(answer(504), answer(409)), quick()), request(t.Context(), "PUT", mockURL+query, nil))
			equal(t, query, got.status, status)
		}
	})
}

func TestConflictWithItsOwnFirstAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keyed := func(steps ...step) result {
			return fetch(newRig(play(append(steps, answer(201))...), quick()), request(t.Context(), "POST", mockURL, nil, "Idempotency-Key", "k"))
		}
		keyed(answer(504), answer(409), answer(409)).want(t, 201)
		keyed(traced(true, hang), answer(409)).want(t, 201)
		keyed(answer(409)).want(t, 409)
		keyed(answer(429), answer(409)).want(t, 409)
		keyed(answer(504), answer(409, "X-Should-Retry", "false")).want(t, 409)
	})
}

func TestBaseMayMakeManyAnsweredRequests(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		s := serve(reply(200))
		fetch(newRig(step(func(req *http.Request) (*http.Response, error) {
			for range 5 {
				fetch(s.Client().Transport, request(req.Context(), "GET", s.URL, nil)).want(t, 200)
			}
			return s.Client().Transport.RoundTrip(req)
		}), quick()), post(t, s.URL)).want(t, 200)
	})
}

func TestPostThatHTTP2ProvablyLeftOut(t *testing.T) {
	stream := func(url string) *http.Request {
		return request(t.Context(), "POST", url, &counted{Reader: strings.NewReader("order")})
	}
	fetch(newRig(h2Pool(t), quick()), stream(h2Server(t, goAway))).want(t, 200)
	wantError(t, fetch(newRig(h2Pool(t), quick()), stream(h2Server(t, reset(0x7)))).err, rebound.ReasonUnsafe, 1)

	unused := fail(errors.New("http2: client conn could not be established"))
	equal(t, "unused", retried(quick(), post(t, mockURL), traced(true, unused)), true)
	equal(t, "unused, after another send", retried(quick(), post(t, mockURL), traced(true, traced(true, unused))), false)
}
