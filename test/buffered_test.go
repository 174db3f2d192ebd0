package test

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/rebound/rebound"
)

func buffering(size int64) rebound.Policy {
	return rebound.Policy{MaxBufferedResponse: size, BaseDelay: ms}
}

func TestSmallAnswerThatBreaksIsAFailedAttempt(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		var count atomic.Int32
		s := serve(inTurn(&count, cutAt(5, new(atomic.Int64), file("first answer")), file("second answer")))
		send := func(method string, headers ...string) result {
			count.Store(0)
			return fetch(newRig(s.Client().Transport, buffering(100)), request(t.Context(), method, s.URL, nil, headers...))
		}
		send("GET").wantBody(t, "second answer")
		send("POST", "Idempotency-Key", "k").wantBody(t, "second answer")
		equal(t, "MaybeApplied", asError(t, send("POST").err, rebound.ReasonUnsafe, 1).MaybeApplied, true)
	})
}

func TestBufferedAnswerKeepsItsTrailers(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		data := content(10_000, 1)
		s := serve(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, data)
			w.Header().Set(http.TrailerPrefix+"Sum", "42")
		})
		for _, size := range []int64{100, 10_000, math.MaxInt64} {
			resp, err := newRig(s.Client().Transport, buffering(size)).RoundTrip(get(t, s.URL))
			equal(t, "error", err, nil)
			body, err := io.ReadAll(resp.Body)
			result{body: string(body), err: err}.wantBody(t, data)
			equal(t, "trailer", resp.Trailer.Get("Sum"), "42")
			resp.Body.Close()
		}
	})
}

// deaf answers with a body that never ends, and ignores its context and Close.
func deaf(t *testing.T, status int, headers ...string) step {
	return answerWith(status, stalled(t.Context()), headers...)
}

func TestAnswerThatStallsWhileItIsBuffered(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*rebound.Policy)
		took time.Duration
	}{
		"is retried at AttemptTimeout": {func(p *rebound.Policy) { p.AttemptTimeout = 3 * sec }, 3*sec + ms},
		"or at StallTimeout":           {func(p *rebound.Policy) { p.StallTimeout = 2 * sec }, 2*sec + ms},
		"is hedged":                    {func(p *rebound.Policy) { p.HedgeAfter = sec }, sec},
		"is raced as a hang":           {func(p *rebound.Policy) { p.Budget = 10 * sec }, 5 * sec},
		"fails over":                   {func(p *rebound.Policy) { p.Endpoints = regions }, 30 * sec},
	} {
		bubble(t, name, func(t *testing.T) {
			p := buffering(100)
			p.Jitter = noJitter
			c.edit(&p)
			got := fetch(newRig(play(deaf(t, 200), answer(200)), p), get(t, regions[0]))
			got.wantBody(t, "OK")
			equal(t, "time", got.took, c.took)
		})
	}
	bubble(t, "ends with the Budget, or a cancel", func(t *testing.T) {
		p := buffering(100)
		p.Budget = sec
		wantTimeout(t, fetch(newRig(deaf(t, 200), p), get(t, mockURL)).err, "Budget")
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(ms, cancel)
		got := fetch(newRig(deaf(t, 200), p), request(ctx, "GET", mockURL, nil))
		wantIs(t, got.err, context.Canceled)
		equal(t, "time", got.took, ms)
	})
}

func TestWhatIsNotBuffered(t *testing.T) {
	bubble(t, "is returned at once", func(t *testing.T) {
		for name, c := range map[string]struct {
			method string
			base   step
		}{
			"101": {"GET", deaf(t, 101)}, "302": {"GET", deaf(t, 302)}, "404": {"GET", deaf(t, 404)}, "HEAD": {"HEAD", deaf(t, 200)},
			"events":          {"GET", deaf(t, 200, "Content-Type", "text/event-stream")},
			"declared longer": {"GET", part(200, 101, "", errStall)},
		} {
			began := time.Now()
			resp, err := newRig(c.base, buffering(100)).RoundTrip(request(t.Context(), c.method, mockURL, nil))
			equal(t, name, fmt.Sprint(err, time.Since(began)), "<nil> 0s")
			resp.Body.Close()
		}
	})
	bubble(t, "an error that will not pass comes from Read", func(t *testing.T) {
		base := play(answerWith(200, io.MultiReader(strings.NewReader("text"), iotest.ErrReader(gzip.ErrChecksum))))
		got := fetch(newRig(base, buffering(100)), post(t, mockURL))
		wantIs(t, got.err, gzip.ErrChecksum)
		equal(t, "status, body and requests", fmt.Sprint(got.status, got.body, base.sent()), "200text1")
	})
	wantText(t, buffering(-1).Validate(), "MaxBufferedResponse")
}

// A break within the limit gets the next version, and one past it is resumed.
func TestBufferingNeverMixesAnswers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, limit := rapid.IntRange(1, 12).Draw(t, "size"), rapid.IntRange(1, 12).Draw(t, "limit")
		cut, length := rapid.IntRange(0, size-1).Draw(t, "cut"), rapid.SampledFrom([]int{-1, size}).Draw(t, "length")
		versions := [2]string{content(size, 1), content(size, byte(rapid.IntRange(1, 2).Draw(t, "next")))}
		rapid.SyncTest(t, func(t *rapid.T) {
			base := play(part(200, int64(length), versions[0][:cut], errReset), part(200, int64(length), versions[1], io.EOF))
			got := fetch(newRig(base, buffering(int64(limit))), request(t.Context(), "GET", mockURL, nil))
			hidden := cut <= limit && length <= limit || versions[0] == versions[1]
			if got.err == nil && got.body != versions[1] || got.err != nil && (hidden || got.body != versions[0][:cut]) {
				t.Fatalf("got %+v", got)
			}
		})
	})
}
