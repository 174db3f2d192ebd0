package test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rebound/rebound"
)

func TestRangeThatIsRefusedOrUnusableIsDropped(t *testing.T) {
	const tag = `"a"`
	answers := map[string]step{
		"the range under 200":       part(200, 5, "56789", io.EOF, "ETag", tag, "Content-Range", "bytes 5-9/10"),
		"the same, unmarked":        part(200, 5, "56789", io.EOF, "ETag", tag),
		"the same, without length":  part(200, -1, "56789", io.EOF, "ETag", tag),
		"offset too early":          ranged("bytes 4-9/10", "456789", "ETag", tag),
		"offset too late":           ranged("bytes 6-9/10", "6789", "ETag", tag),
		"length against range":      ranged("bytes 5-9/10", "0123456789", "ETag", tag),
		"the rest as the total":     ranged("bytes 5-9/5", "56789", "ETag", tag),
		"body longer than range":    part(206, -1, "0123456789", io.EOF, "ETag", tag, "Content-Range", "bytes 5-9/10"),
		"range past the end":        ranged("bytes 5-10/*", "56789x", "ETag", tag),
		"another encoding":          ranged("bytes 5-7/8", "xxx", "ETag", tag, "Content-Encoding", "br"),
		"multipart":                 part(206, 5, "xxxxx", io.EOF, "ETag", tag, "Content-Type", "multipart/byteranges; boundary=x"),
		"a head that is not usable": fail(fmt.Errorf("bad Content-Length %q", "5-9")),
	}
	for _, status := range []int{204, 302, 304, 400, 403, 404, 405, 412, 416, 500, 501} {
		answers[fmt.Sprint(status)] = answer(status)
	}
	for name, toRange := range answers {
		for _, ranges := range []string{"bytes", "none"} {
			bubble(t, name+", Accept-Ranges: "+ranges, func(t *testing.T) {
				base := play(part(200, 10, "01234", errReset, "ETag", tag, "Accept-Ranges", ranges), toRange, func(req *http.Request) (*http.Response, error) {
					equal(t, "Range and If-Range", req.Header.Get("Range")+req.Header.Get("If-Range"), "")
					return part(200, 10, "0123456789", io.EOF, "ETag", tag)(req)
				})
				fetch(newRig(base, rebound.Policy{}), get(t, mockURL)).wantBody(t, "0123456789")
				equal(t, "requests", base.sent(), 3)
			})
		}
	}
}

func TestRangeMayLeaveOutItsEncoding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		zipped := func(text string, end error) step {
			return part(200, 10, text, end, "ETag", `"a"`, "Content-Encoding", "gzip")
		}
		for _, rest := range [][]step{
			{ranged("bytes 5-9/10", "56789", "ETag", `"a"`)},
			{ranged("bytes 5-9/40", "plain", "ETag", `"a"`), zipped("0123456789", io.EOF)},
			{ranged("bytes 5-9/*", "plain", "ETag", `"a"`), zipped("0123456789", io.EOF)},
		} {
			base := play(append([]step{zipped("01234", errReset)}, rest...)...)
			fetch(newRig(base, rebound.Policy{}), get(t, mockURL)).wantBody(t, "0123456789")
		}
	})
}

// feed yields a preamble, and then an event a second that tells the time.
func feed(preamble string) io.Reader {
	return io.MultiReader(strings.NewReader(preamble), readerFunc(func(p []byte) (int, error) {
		time.Sleep(time.Second)
		return copy(p, fmt.Sprintf(`{"at":%d}`+"\n", time.Now().Unix())), nil
	}))
}

func TestLiveFeedIsNotSwallowed(t *testing.T) {
	for size, within := range map[int]time.Duration{0: 3 * time.Second, 100: 4 * time.Second, 200: 6 * time.Second} {
		bubble(t, fmt.Sprint("after a preamble of ", size), func(t *testing.T) {
			var cut time.Time
			preamble := strings.Repeat(" ", size)
			first := io.MultiReader(io.LimitReader(feed(preamble), int64(size)+3600*17), readerFunc(func([]byte) (int, error) {
				cut = time.Now()
				return 0, errReset
			}))
			got := fetch(newRig(play(answerWith(200, first), answerWith(200, feed(preamble))), rebound.Policy{Budget: 5 * time.Second}), get(t, mockURL))
			wantText(t, got.err, "content changed")
			between(t, "time after the cut", time.Since(cut), 0, within)
		})
	}
}

func TestSkipThatKeepsMatchingIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		export := func(n int, end error) step {
			return answerWith(200, io.MultiReader(drip(n, time.Second), iotest.ErrReader(end)))
		}
		r := newRig(play(export(500, errReset), export(300, errReset), export(1000, io.EOF)), rebound.Policy{Budget: 10 * time.Second})
		fetch(r, get(t, mockURL)).wantBody(t, strings.Repeat("x", 1000))
	})
}

func TestExpiredLinkIsRenewed(t *testing.T) {
	data := content(50_000, 1)
	for name, c := range map[string]struct {
		method, second string // the hop's method, and where it points when asked again
		status         int
		whole          bool
		asked          int32
	}{
		"403":            {"GET", "/blob", 403, true, 3},
		"400":            {"GET", "/blob", 400, true, 3},
		"to other paths": {"GET", "/other", 403, false, 2},
		"after a POST":   {"POST", "/blob", 403, false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
				var asked, used atomic.Int32
				s := serve(func(w http.ResponseWriter, r *http.Request) {
					switch {
					case r.URL.Path == "/asset":
						n, path := asked.Add(1), "/blob"
						if n > 1 {
							path = c.second
						}
						http.Redirect(w, r, fmt.Sprint(path, "?signature=", n), http.StatusSeeOther)
					case r.URL.RawQuery != fmt.Sprint("signature=", used.Load()+1) || r.Header.Get("Referer") == "":
						w.WriteHeader(c.status)
					default: // each link works once
						used.Add(1)
						cutAt(20_000, new(atomic.Int64), file(data, "ETag", `"a"`))(w, r)
					}
				})
				client := &http.Client{Transport: newRig(s.Client().Transport, quick())}
				got := fetch(step(client.Do), request(t.Context(), c.method, s.URL+"/asset", nil))
				equal(t, "whole", got.err == nil && got.body == data, c.whole)
				equal(t, "requests to the hop before", asked.Load(), c.asked)
			})
		})
	}
}

func TestOneAttemptFailsAsNetHTTPDoes(t *testing.T) {
	url := rawReplies(t, "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n01234")
	equal(t, "error", fetch(newRig(pool(t), rebound.Policy{MaxAttempts: 1}), get(t, url)).err, io.ErrUnexpectedEOF)
}

func TestOnlyAStrongETagWithRangesStandsInForTheHash(t *testing.T) {
	for name, c := range map[string]struct {
		etag, ranges, refetched string
		want                    string // empty for an error
	}{
		"trusted":                {`"a"`, "bytes", `"a"`, "01234FGHIJ"},
		"unless it has changed":  {`"a"`, "bytes", `"b"`, ""},
		"or is gone":             {`"a"`, "bytes", "", ""},
		"a weak one is not":      {`W/"a"`, "bytes", `W/"a"`, ""},
		"nor one without ranges": {`"a"`, "none", `"a"`, ""},
	} {
		bubble(t, name, func(t *testing.T) {
			// The server ignores our Range, and has other bytes.
			base := play(part(200, 10, "01234", errReset, "ETag", c.etag, "Accept-Ranges", c.ranges), part(200, 10, "ABCDEFGHIJ", io.EOF, "ETag", c.refetched))
			got := fetch(newRig(base, rebound.Policy{}), get(t, mockURL))
			equal(t, "body", got.body, cmp.Or(c.want, "01234"))
			equal(t, "failed", got.err != nil, c.want == "")
		})
	}
}
