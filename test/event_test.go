package test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/rebound/rebound"
)

func TestLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.DebugLevel)
		p := rebound.Policy{MaxAttempts: 2, Jitter: noJitter, Logger: zap.New(core)}
		fetch(newRig(answer(200), p), get(t, mockURL))
		fetch(newRig(play(answer(503), fail(io.EOF)), p), get(t, mockURL))
		var lines []string
		for _, entry := range logs.All() {
			lines = append(lines, fmt.Sprint(entry.Level, " ", entry.Message, " ", entry.ContextMap()))
		}
		equal(t, "log", strings.Join(lines, "\n"),
			"info rebound: retrying map[attempt:1 host:api.test method:GET scheme:http status:503 wait:1s]\n"+
				"warn rebound: giving up map[attempt:2 error:EOF host:api.test method:GET reason:attempts scheme:http]")
	})
}

// contextual is a handler that also logs the call's name, from its context.
type contextual struct{ slog.Handler }

func (h contextual) Handle(ctx context.Context, r slog.Record) error {
	r.Time = time.Time{}
	r.Add("call", ctx.Value(accountKey{}))
	return h.Handler.Handle(ctx, r)
}

func TestSlog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		tr := &rebound.Transport{Base: answer(429, "Retry-After", "2"), Policy: rebound.Policy{
			MaxAttempts: 2, Jitter: noJitter, Slog: slog.New(contextual{slog.NewTextHandler(&out, nil)}),
			Endpoints: []string{"http://api.test/SECRET"}, Limiter: &rebound.Limiter{Rate: 0.2, Key: func(*http.Request) string { return "SECRET" }},
		}}
		fetch(tr, request(context.WithValue(t.Context(), accountKey{}, "mine"), "GET", mockURL+"SECRET/x", nil))
		const call = "method=GET scheme=http host=api.test endpoint=api.test status=429"
		const paused = `level=INFO msg="rebound: change" kind=paused host=api.test for=2s call=mine` + "\n"
		equal(t, "log", out.String(),
			paused+`level=INFO msg="rebound: retrying" `+call+" attempt=1 wait=2s after=2s call=mine\n"+paused+
				`level=WARN msg="rebound: giving up" `+call+" attempt=2 after=2s held=3s reason=attempts call=mine\n")

		fetch(newRig(answer(503), rebound.Policy{Slog: new(slog.Logger)}), get(t, mockURL)).want(t, 503)
	})
}

func TestNoSecretInLogsOrErrors(t *testing.T) {
	const target = "https://user:SECRET@api.test/hooks/SECRET?token=x SECRET"
	for name, base := range map[string]step{
		"a status":              answer(503, "Set-Cookie", "SECRET"),
		"an error":              fail(errReset),
		"a client's error":      fail(&url.Error{Op: "Get", URL: target, Err: errReset}),
		"a wrapper's error":     fail(fmt.Errorf("GET %s: %w", strings.ReplaceAll(target, " ", "+"), errReset)),
		"a cut response header": fail(textproto.ProtocolError(`malformed MIME header line: "Set-Cookie: SECRET\r"`)),
		"an echoed request":     fail(fmt.Errorf(`%w: malformed HTTP status code "/hooks/SECRET"`, errReset)),
		"a server's text":       fail(fmt.Errorf("\x1b[2J\nforged %s: %w", strings.Repeat("x", 1e5), errReset)),
	} {
		bubble(t, name, func(t *testing.T) {
			var out, direct bytes.Buffer
			core, logs := observer.New(zap.DebugLevel)
			r := newRig(base, rebound.Policy{MaxAttempts: 2, Logger: zap.New(core), Slog: slog.New(slog.NewTextHandler(&direct, nil))})
			got := fetch(r, get(t, target, "Authorization", "SECRET"))
			slog.New(slog.NewTextHandler(&out, nil)).Info("", "retry", r.retries[0], "end", r.giveUps[0])
			text := fmt.Sprint(got.err, logs.All()[0].ContextMap(), logs.All()[1].ContextMap(), strings.TrimSpace(out.String()), strings.SplitN(strings.TrimSpace(direct.String()), "\n", 2))
			if strings.Contains(text, "SECRET") || strings.ContainsAny(text, "\x1b\n") || !strings.Contains(text, "retry.host=api.test") {
				t.Fatalf("got %q", text)
			}
			between(t, "length", len(text), 1, 10_000)
		})
	}
}

func TestHooksCannotConsumeTheResponse(t *testing.T) {
	read := func(e rebound.Event) {
		_, _ = io.Copy(io.Discard, e.Response.Body)
		e.Response.Body.Close()
	}
	p := quick()
	p.OnRetry, p.OnGiveUp = read, read
	got := fetch(&rebound.Transport{Base: answer(http.StatusBadGateway), Policy: p}, get(t, mockURL))
	got.wantBody(t, "Bad Gateway")
}
