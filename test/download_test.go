package test

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/rebound/rebound"
)

// A cutter ends a response, by calling end, once it has written left bytes.
type cutter struct {
	http.ResponseWriter
	left int
	sent *atomic.Int64
	end  func()
}

func (c *cutter) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p[:min(len(p), c.left)])
	c.sent.Add(int64(n))
	if c.left -= n; n < len(p) && err == nil {
		c.ResponseWriter.(http.Flusher).Flush()
		c.end()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// cutAt serves h's first n bytes, and adds them to sent.
func cutAt(n int, sent *atomic.Int64, h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { h(&cutter{w, n, sent, func() {}}, r) }
}

func stallAt(n int, sent *atomic.Int64, h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h(&cutter{w, n, sent, func() { <-r.Context().Done() }}, r)
	}
}

// file serves data with ranges, and with the given headers.
func file(data string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for name, values := range header(headers...) {
			w.Header()[name] = values
		}
		modified, _ := http.ParseTime(w.Header().Get("Last-Modified"))
		http.ServeContent(w, r, "data.bin", modified, strings.NewReader(data))
	}
}

func withoutHeader(name string, h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del(name)
		h(w, r)
	}
}

const (
	longAgo  = "Mon, 01 Jan 1990 00:00:00 GMT"
	lessLong = "Tue, 01 Jan 1991 00:00:00 GMT"
)

func TestBrokenDownloadFinishes(t *testing.T) {
	const size, cut = 1 << 20, 300_000
	data := content(size, 1)
	for name, c := range map[string]struct {
		serve   http.HandlerFunc
		fetched int64
	}{
		"strong ETag":   {file(data, "ETag", `"a"`), size},
		"strong date":   {file(data, "Last-Modified", longAgo), size},
		"weak ETag":     {file(data, "ETag", `W/"a"`, "Last-Modified", longAgo), size + 3*cut},
		"no validator":  {file(data), size + 3*cut},
		"Range ignored": {withoutHeader("Range", file(data, "ETag", `"a"`)), size + 3*cut},
	} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
				var sent atomic.Int64
				s := serve(inTurn(new(atomic.Int32),
					cutAt(cut, &sent, c.serve), reply(503), abort, cutAt(2*cut, &sent, c.serve), cutAt(size, &sent, c.serve)))
				r := newRig(s.Client().Transport, quick())
				fetch(r, get(t, s.URL)).wantBody(t, data)
				s.Close()
				equal(t, "bytes fetched", sent.Load(), c.fetched)
				equal(t, "Resuming", r.retries[0].Resuming, true)
			})
		})
	}
}

func TestDownloadOverSockets(t *testing.T) {
	data := content(200_000, 1)
	tagged := file(data, "ETag", `"a"`)
	zipped := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			t.Error("a range was asked of bytes that net/http decodes")
		}
		w.Header().Set("ETag", `"a"`)
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		_, _ = io.WriteString(z, data)
		z.Close()
	}
	sent := new(atomic.Int64)
	for name, c := range map[string]struct {
		handlers []http.HandlerFunc
		headers  []string
		want     string
	}{
		"a stall":            {[]http.HandlerFunc{stallAt(1000, sent, tagged), tagged}, nil, data},
		"many cuts":          {[]http.HandlerFunc{cutAt(10_000, sent, tagged)}, nil, data},
		"the caller's range": {[]http.HandlerFunc{cutAt(5000, sent, tagged)}, []string{"Range", "bytes=100-20099"}, data[100:20100]},
		"a suffix range":     {[]http.HandlerFunc{cutAt(5000, sent, tagged)}, []string{"Range", "bytes=-12000"}, data[188_000:]},
		"a range refetched":  {[]http.HandlerFunc{cutAt(50, sent, file(data)), file(data)}, []string{"Range", "bytes=7-99"}, data[7:100]},
		"transparent gzip":   {[]http.HandlerFunc{cutAt(100_000, sent, zipped), zipped}, nil, data},
		"a redirect":         {[]http.HandlerFunc{http.RedirectHandler("/moved", http.StatusFound).ServeHTTP, cutAt(90_000, sent, http.StripPrefix("/moved", tagged).ServeHTTP)}, nil, data},
	} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
				s := serve(inTurn(new(atomic.Int32), c.handlers...))
				p := quick()
				p.StallTimeout = 300 * time.Millisecond
				client := &http.Client{Transport: newRig(s.Client().Transport, p)}
				fetch(step(client.Do), get(t, s.URL, c.headers...)).wantBody(t, c.want)
			})
		})
	}
}

func TestTrailersOfAResumedDownload(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		summed := func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, content(10_000, 1))
			w.Header().Set(http.TrailerPrefix+"Sum", "42")
		}
		s := serve(inTurn(new(atomic.Int32), cutAt(5000, new(atomic.Int64), summed), summed))
		for _, which := range []string{"resumed", "unbroken"} {
			resp, err := newRig(s.Client().Transport, quick()).RoundTrip(get(t, s.URL))
			equal(t, "error", err, nil)
			_, err = io.Copy(io.Discard, resp.Body)
			equal(t, which, fmt.Sprint(err, resp.Trailer, resp.Body.Close()), "<nil> map[Sum:[42]] <nil>")
		}
	})
}

// part is an answer with the given declared length, which breaks after its
// text unless end is io.EOF.
func part(status int, length int64, text string, end error, headers ...string) step {
	return func(req *http.Request) (*http.Response, error) {
		tail := iotest.ErrReader(end)
		if errors.Is(end, errStall) {
			tail = stalled(req.Context())
		}
		resp := response(status, io.MultiReader(strings.NewReader(text), tail), headers...)
		resp.ContentLength = length
		return resp, nil
	}
}

var errStall = errors.New("stall")

// firstHalf is the start of "0123456789".
var firstHalf = part(200, 10, "01234", errReset, "ETag", `"a"`)

// summed is firstHalf with a checksum.
func summed(name, sum string) step { return part(200, 10, "01234", errReset, "ETag", `"a"`, name, sum) }

// justWritten are nginx's headers for a file in the second of its last change.
var justWritten = []string{"ETag", `"a"`, "Accept-Ranges", "bytes", "Last-Modified", longAgo, "Date", longAgo}

func ranged(contentRange, text string, headers ...string) step {
	return part(206, int64(len(text)), text, io.EOF, append(headers, "Content-Range", contentRange)...)
}

func TestAnswerThatDoesNotContinueEndsTheRead(t *testing.T) {
	dated := part(200, 10, "01234", errReset, "Last-Modified", longAgo, "Date", lessLong)
	bare := part(200, 10, "01234", errReset)
	for name, c := range map[string]struct {
		first, second step
		want          string
	}{
		"new ETag on a range":            {firstHalf, ranged("bytes 5-9/10", "xxxxx", "ETag", `"b"`), "resource changed"},
		"new ETag, same start":           {firstHalf, part(200, 10, "01234xxxxx", io.EOF, "ETag", `"b"`), "resource changed"},
		"ETag gone":                      {firstHalf, part(200, 10, "01234xxxxx", io.EOF), "resource changed"},
		"new date on a range":            {dated, ranged("bytes 5-9/10", "xxxxx", "Last-Modified", lessLong), "resource changed"},
		"new weak ETag":                  {part(200, 10, "01234", errReset, "ETag", `W/"a"`), part(200, 10, "01234xxxxx", io.EOF, "ETag", `W/"b"`), "resource changed"},
		"new content in the same second": {part(200, 10, "01234", errReset, justWritten...), part(200, 10, "x123456789", io.EOF, justWritten...), "content changed"},
		"new Repr-Digest":                {summed("Repr-Digest", "sha-256=:YQ==:"), ranged("bytes 5-9/10", "xxxxx", "ETag", `"a"`, "Repr-Digest", "sha-256=:Yg==:"), "resource changed"},
		"new Digest":                     {summed("Digest", "md5=YQ==, SHA-256=YQ=="), ranged("bytes 5-9/10", "xxxxx", "ETag", `"a"`, "Digest", "sha-256=Yg=="), "resource changed"},
		"new X-Goog-Hash":                {summed("X-Goog-Hash", "crc32c=YQ=="), part(200, 10, "01234xxxxx", io.EOF, "ETag", `"a"`, "X-Goog-Hash", "crc32c=Yg=="), "resource changed"},
		"new total":                      {firstHalf, ranged("bytes 5-9/11", "56789", "ETag", `"a"`), "length changed"},
		"new encoding":                   {bare, part(200, 10, "01234xxxxx", io.EOF, "Content-Encoding", "br"), "encoding changed"},
		"new content, same ETag":         {firstHalf, part(200, 10, "x123456789", io.EOF, "ETag", `"a"`), "content changed"},
		"new content":                    {bare, part(200, 10, "0123x56789", io.EOF), "content changed"},
		"new length":                     {bare, part(200, 11, "0123456789x", io.EOF), "length changed"},
		"shorter than was read":          {part(200, -1, "01234", errReset), part(200, -1, "012", io.EOF), "shorter"},
		"gone":                           {bare, answer(404), "status 404"},
		"a range that nobody asked":      {bare, ranged("bytes 5-9/10", "xxxxx"), "status 206"},
	} {
		bubble(t, name, func(t *testing.T) {
			base := play(c.first, c.second)
			got := fetch(newRig(base, rebound.Policy{}), get(t, mockURL))
			equal(t, "delivered", got.body, "01234")
			wantText(t, got.err, c.want)
			equal(t, "requests", base.sent(), 2)
		})
	}
}

func TestAwkwardAnswersThatDoContinue(t *testing.T) {
	chunked := part(200, -1, "01234", errReset, "ETag", `"a"`)
	whole := func(headers ...string) step {
		return func(req *http.Request) (*http.Response, error) {
			if req.Header.Get("Range") != "" {
				return nil, errors.New("asked for a range that cannot be trusted")
			}
			return part(200, 10, "0123456789", io.EOF, headers...)(req)
		}
	}
	for name, steps := range map[string][]step{
		"short ranges":              {firstHalf, ranged("bytes 5-6/10", "56", "ETag", `"a"`), ranged("bytes 7-9/10", "789", "ETag", `"a"`)},
		"short range, no length":    {chunked, ranged("bytes 5-6/10", "56", "ETag", `"a"`), ranged("bytes 7-9/10", "789", "ETag", `"a"`)},
		"range without a total":     {chunked, ranged("bytes 5-6/*", "56", "ETag", `"a"`), whole("ETag", `"a"`)},
		"range without a validator": {firstHalf, ranged("bytes 5-9/10", "xxxxx"), whole("ETag", `"a"`)},
		"only the end marker lost":  {part(200, -1, "0123456789", errReset, "ETag", `"a"`), answer(416), whole("ETag", `"a"`)},
		"reset after the last byte": {part(200, 10, "0123456789", errReset)},
		"clean EOF too early":       {part(200, 10, "01234", io.EOF), whole()},
		"break while skipping":      {part(200, 10, "01234", errReset), part(200, 10, "01", errReset), whole()},
		"a date that is just now":   {part(200, 10, "01234", errReset, "Last-Modified", longAgo, "Date", longAgo), whole("Last-Modified", lessLong)},
		"an ETag that is just now":  {part(200, 10, "01234", errReset, justWritten...), whole(justWritten...)},
		"the same checksum":         {summed("Repr-Digest", "sha-256=:YQ==:"), ranged("bytes 5-9/10", "56789", "ETag", `"a"`, "Digest", "SHA-256=YQ==")},
		"another kind of checksum":  {summed("X-Goog-Hash", "md5=YQ=="), ranged("bytes 5-9/10", "56789", "ETag", `"a"`, "X-Goog-Hash", "crc32c=Yg==")},
		"encoded on the fly":        {part(200, -1, "01234", errReset, "ETag", `"a"`, "Content-Encoding", "br"), whole("ETag", `"a"`, "Content-Encoding", "br")},
		"stall, with a validator":   {part(200, -1, "01234", errStall, "ETag", `"a"`), ranged("bytes 5-9/10", "56789", "ETag", `"a"`)},
		"stall, with a length":      {part(200, 10, "01234", errStall), fail(errRefused), whole()},
	} {
		bubble(t, name, func(t *testing.T) {
			base := play(steps...)
			fetch(newRig(base, rebound.Policy{}), get(t, mockURL)).wantBody(t, "0123456789")
			equal(t, "requests", base.sent(), len(steps))
		})
	}
}

func TestSignedRangeIsNotChanged(t *testing.T) {
	r := newRig(play(part(206, 5, "56", errReset, "ETag", `"a"`, "Content-Range", "bytes 5-9/10"), func(req *http.Request) (*http.Response, error) {
		equal(t, "Range", req.Header.Get("Range"), "bytes=5-")
		return ranged("bytes 5-9/10", "56789", "ETag", `"a"`)(req)
	}), quick())
	fetch(r, get(t, mockURL, "Range", "bytes=5-", "Authorization", "AWS4-HMAC-SHA256 SignedHeaders=host;range")).wantBody(t, "56789")
}

func TestPromisedTrailersAreWorthARefetch(t *testing.T) {
	withTrailer := func(sum []string, end error) step {
		return func(req *http.Request) (*http.Response, error) {
			resp, err := part(200, 10, "0123456789", end, "ETag", `"a"`)(req)
			resp.Trailer = http.Header{"Sum": sum}
			return resp, err
		}
	}
	resp, err := newRig(play(withTrailer(nil, errReset), withTrailer([]string{"45"}, io.EOF)), quick()).RoundTrip(get(t, mockURL))
	equal(t, "error", err, nil)
	body, err := io.ReadAll(resp.Body)
	equal(t, "result", fmt.Sprintln(string(body), err, resp.Trailer, resp.Body.Close()), "0123456789 <nil> map[Sum:[45]] <nil>\n")
}

func TestWhatIsNotResumed(t *testing.T) {
	for name, c := range map[string]struct {
		method string
		body   io.Reader
		first  step
		policy rebound.Policy
	}{
		"PUT":               {method: "PUT", first: firstHalf},
		"GET with a body":   {body: strings.NewReader("query"), first: firstHalf},
		"DisableResume":     {first: firstHalf, policy: rebound.Policy{DisableResume: true}},
		"another status":    {first: part(404, 10, "01234", errReset)},
		"an event stream":   {first: part(200, -1, "01234", errReset, "ETag", `"a"`, "Content-Type", "Text/Event-Stream; charset=utf-8")},
		"a quiet stream":    {first: part(200, -1, "01234", errStall)},
		"multipart ranges":  {first: part(206, 10, "01234", errReset, "ETag", `"a"`, "Content-Type", "multipart/byteranges; boundary=x")},
		"a permanent error": {first: part(200, 10, "01234", gzip.ErrChecksum, "ETag", `"a"`)},
	} {
		bubble(t, name, func(t *testing.T) {
			base := play(c.first)
			got := fetch(newRig(base, c.policy), request(t.Context(), c.method, mockURL, c.body))
			equal(t, "result", fmt.Sprintln(got.body, got.err != nil, base.sent()), "01234 true 1\n")
		})
	}
}

func TestDownloadWithoutProgressGivesUp(t *testing.T) {
	for name, then := range map[string]step{
		"no bytes":          part(206, 5, "", errReset, "ETag", `"a"`, "Content-Range", "bytes 5-9/10"),
		"the same bytes":    firstHalf,
		"503":               answer(503),
		"closed connection": fail(io.EOF),
	} {
		bubble(t, name, func(t *testing.T) {
			base := play(answer(503), firstHalf, then)
			r := newRig(base, rebound.Policy{})
			got := fetch(r, get(t, mockURL))
			wantError(t, got.err, rebound.ReasonAttempts, 5)
			wantIs(t, got.err, syscall.ECONNRESET)
			equal(t, "matches EOF", errors.Is(got.err, io.EOF), false)
			equal(t, "requests", base.sent(), 6)
			r.wantGiveUp(t, rebound.ReasonAttempts)
		})
	}
	bubble(t, "attempts carry on if nothing ever arrived", func(t *testing.T) {
		base := play(answer(503), part(200, 10, "", errReset))
		wantError(t, fetch(newRig(base, rebound.Policy{}), get(t, mockURL)).err, rebound.ReasonAttempts, 5)
		equal(t, "requests", base.sent(), 5)
	})
	bubble(t, "a byte more each time", func(t *testing.T) {
		data, sent := content(1<<20, 1), 0
		got := fetch(newRig(step(func(req *http.Request) (*http.Response, error) {
			sent++
			return part(200, 1<<20, data[:1000+sent], errReset)(req)
		}), rebound.Policy{}), get(t, mockURL))
		wantError(t, got.err, rebound.ReasonAttempts, 5)
		between(t, "requests", sent, 6, 22)
	})
}

func TestTimeoutOfADownloadIsThatOfItsLastFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stall := part(200, 10, "01234", errStall)
		wantTimeout(t, fetch(newRig(stall, rebound.Policy{MaxAttempts: 2}), get(t, mockURL)).err, "StallTimeout")
		got := fetch(newRig(play(stall, answer(503)), rebound.Policy{}), get(t, mockURL))
		equal(t, "Timeout after 503s", asError(t, got.err, rebound.ReasonAttempts, 5).Timeout(), false)
	})
}

func TestBudgetStartsAfreshAtABreak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := io.MultiReader(drip(100, 30*time.Second), iotest.ErrReader(errReset))
		r := newRig(play(answerWith(200, slow), answer(503)), rebound.Policy{Budget: 5 * time.Second, BaseDelay: sec, Jitter: noJitter})
		e := asError(t, fetch(r, get(t, mockURL)).err, rebound.ReasonBudget, 3)
		equal(t, "Elapsed", e.Elapsed, 3*time.Second)
	})
}

func TestCallerMayEditTheResponse(t *testing.T) {
	resp, err := newRig(play(firstHalf, ranged("bytes 5-9/10", "56789", "ETag", `"a"`)), quick()).RoundTrip(get(t, mockURL))
	equal(t, "error", err, nil)
	defer resp.Body.Close()
	resp.StatusCode, resp.ContentLength = 203, -1
	clear(resp.Header)
	equal(t, "reading", iotest.TestReader(resp.Body, []byte("0123456789")), nil)
}

func TestInterruptingADownload(t *testing.T) {
	for during, steps := range map[string][]step{
		"a read":    {part(200, 10, "01234", errStall)},
		"a wait":    {firstHalf, answer(503, "Retry-After", "50")},
		"a request": {firstHalf, hang},
		"a skip":    {firstHalf, part(200, 10, "01", errStall, "ETag", `"a"`)},
	} {
		for how, want := range map[string]error{"Close": http.ErrBodyReadAfterClose, "cancel": errFlaky} {
			bubble(t, how+" during "+during, func(t *testing.T) {
				ctx, cancel := context.WithCancelCause(t.Context())
				defer cancel(nil)
				base, start := play(steps...), time.Now()
				r := newRig(base, rebound.Policy{})
				resp, err := r.RoundTrip(request(ctx, "GET", mockURL, nil))
				equal(t, "error", err, nil)
				defer resp.Body.Close()
				time.AfterFunc(10*time.Second, func() {
					if how == "Close" {
						resp.Body.Close()
					} else {
						cancel(errFlaky)
					}
				})
				_, err = io.ReadAll(resp.Body)
				wantIs(t, err, want)
				equal(t, "matches Canceled", errors.Is(err, context.Canceled), how == "cancel")
				equal(t, "time, requests, give-ups", fmt.Sprint(time.Since(start), base.sent(), len(r.giveUps)), fmt.Sprint("10s ", len(steps), 0))
			})
		}
	}
}

func TestCloseRacesWithResuming(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		data := content(20_000, 1)
		s := serve(cutAt(2000, new(atomic.Int64), file(data, "ETag", `"a"`)))
		var wg sync.WaitGroup
		for i := range 20 {
			resp, err := newRig(s.Client().Transport, rebound.Policy{BaseDelay: 1}).RoundTrip(get(t, s.URL))
			equal(t, "error", err, nil)
			time.AfterFunc(time.Duration(i)*200*time.Microsecond, func() { resp.Body.Close() })
			wg.Go(func() {
				if got, err := io.ReadAll(resp.Body); !strings.HasPrefix(data, string(got)) || err == nil && len(got) < len(data) {
					t.Errorf("got %d bytes and error %v", len(got), err)
				}
			})
		}
		wg.Wait()
	})
}

// A behaviour is one drawn answer of a server.
type behaviour struct {
	Quirk   string
	Changed bool
	Cut     int
}

func TestReadIsAlwaysAPrefixOfTheFirstVersion(t *testing.T) {
	quirks := []string{"none", "no ranges", "no If-Range", "short range", "wrong offset", "chunked", "503", "refused", "stall",
		"refuses ranges", "range under 200", "unmarked range"}
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 5000).Draw(t, "size")
		tag := rapid.SampledFrom([]string{`"%d"`, `W/"%d"`, ""}).Draw(t, "etag")
		readSize := rapid.IntRange(1, 6000).Draw(t, "read size")
		versions := [2]string{content(size, 1), content(size+rapid.IntRange(0, 1).Draw(t, "growth"), 2)}
		firstCut := rapid.IntRange(1, size).Draw(t, "first cut")
		if tag != "" {
			// Only a validator can tell of a change past the bytes delivered.
			same := rapid.IntRange(0, size-1).Draw(t, "unchanged")
			versions[1] = versions[0][:same] + versions[1][same:]
		}
		firstQuirk := rapid.SampledFrom([]string{"none", "unadvertised"}).Draw(t, "first quirk")
		plan := append([]behaviour{{Quirk: firstQuirk, Cut: firstCut}}, rapid.SliceOfN(rapid.Custom(func(t *rapid.T) behaviour {
			return behaviour{
				rapid.SampledFrom(quirks).Draw(t, "quirk"),
				rapid.IntRange(0, 5).Draw(t, "changed") == 5,
				rapid.IntRange(0, size).Draw(t, "cut"),
			}
		}), 0, 8).Draw(t, "answers")...)

		var steps []step
		honest := true
		for _, b := range append(plan, behaviour{Quirk: "none", Cut: size}) {
			honest = honest && !b.Changed && b.Quirk != "chunked"
			steps = append(steps, b.step(versions, tag))
		}
		rapid.SyncTest(t, func(t *rapid.T) {
			tr := &rebound.Transport{Base: play(steps...), Policy: rebound.Policy{MaxAttempts: 12, Budget: time.Hour}}
			resp, err := tr.RoundTrip(request(t.Context(), "GET", mockURL, nil))
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			var got []byte
			for buf := make([]byte, readSize); err == nil; {
				var n int
				n, err = resp.Body.Read(buf)
				got = append(got, buf[:n]...)
			}
			whole := len(got) == size
			if !strings.HasPrefix(versions[0], string(got)) || errors.Is(err, io.EOF) && !whole || honest && err != io.EOF {
				t.Fatalf("read %d of %d bytes, then %v", len(got), size, err)
			}
		})
	})
}

func (b behaviour) step(versions [2]string, tag string) step {
	return func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		end := error(errReset)
		var from int
		_, err := fmt.Sscanf(req.Header.Get("Range"), "bytes=%d-", &from)
		switch asked := err == nil; {
		case b.Quirk == "503":
			return answer(503)(req)
		case b.Quirk == "refused":
			return nil, errRefused
		case b.Quirk == "refuses ranges" && asked:
			return answer(400)(req)
		case b.Quirk == "stall":
			end = errStall
		case b.Quirk == "no ranges":
			req.Header.Del("Range")
		case b.Quirk == "no If-Range":
			req.Header.Del("If-Range")
		case b.Quirk == "short range" && asked:
			req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", from, from+b.Cut/2))
		case b.Quirk == "wrong offset" && asked:
			req.Header.Set("Range", fmt.Sprintf("bytes=%d-", b.Cut))
		}
		version, w := 0, httptest.NewRecorder()
		if b.Changed {
			version = 1
		}
		if tag != "" {
			w.Header().Set("ETag", fmt.Sprintf(tag, version))
		}
		file(versions[version])(w, req)
		text, length := w.Body.String(), int64(w.Body.Len())
		if b.Cut >= len(text) {
			end = io.EOF
		}
		if b.Quirk == "chunked" || b.Quirk == "unmarked range" && w.Code == http.StatusPartialContent {
			length = -1
		}
		if b.Quirk == "range under 200" || b.Quirk == "unmarked range" {
			w.Code = http.StatusOK
		}
		if b.Quirk == "unmarked range" {
			w.Header().Del("Content-Range")
		}
		if b.Quirk == "unadvertised" {
			w.Header().Del("Accept-Ranges")
		}
		resp, err := part(w.Code, length, text[:min(b.Cut, len(text))], end)(req)
		resp.Header = w.Header()
		return resp, err
	}
}

func FuzzContentRange(f *testing.F) {
	for _, s := range []string{
		"bytes 5-9/10", "BYTES 05-9/*", "bytes 5-9/9", "bytes */10", "bytes 9-5/10", "bytes +5-9/10", "items 5-9/10",
		"bytes 5-9", "bytes 0-9223372036854775807/*", "",
	} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, contentRange string) {
		answer := part(206, -1, "56789", io.EOF, "ETag", `"a"`, "Content-Range", contentRange)
		p := rebound.Policy{Schedule: []time.Duration{0}}
		got := fetch(newRig(play(firstHalf, answer, fail(errFlaky)), p), get(t, mockURL))
		if right := restOfTen.MatchString(contentRange); right != (got.err == nil) || right && got.body != "0123456789" {
			t.Fatalf("got %q, %v", got.body, got.err)
		}
		// As a first answer's, any value must leave the bytes alone.
		equal(t, "as the first answer", fetch(newRig(play(answer, fail(errFlaky)), p), get(t, mockURL)).body, "56789")
	})
}

var restOfTen = regexp.MustCompile(`^(?i:bytes) 0*5-0*9/(0*10|\*)$`)
