package test

import (
	"context"
	"fmt"
	"go/build"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/test/cluster"
	"github.com/rebound/rebound/test/h2"
)

// HTTP/2 resends a POST after a GOAWAY and after a reset. Time can be all that tells
// them apart, so these tests run in memory, on fake time.

const h2URL = "http://127.0.0.1/" // never dialled, and no name to look up

var sinceGo127 = slices.Contains(build.Default.ReleaseTags, "go1.27")

// An h2Stack is a way to put a Transport over HTTP/2.
type h2Stack struct {
	wrapped, pooled, newClient bool
	byWrap                     bool // the wrapper was added with Transport.Wrap
	rerouted                   bool // the wrapper sends requests to another host
}

// over returns a Transport whose connections take a round trip to open, and are served by script.
func (s h2Stack) over(roundTrip time.Duration, script func(h2.Conn)) (_ *rebound.Transport, hangUp func()) {
	base := new(http.Transport)
	tr := &rebound.Transport{Base: base, Policy: quick()}
	if s.newClient {
		tr = rebound.NewClient(quick()).Transport.(*rebound.Transport)
		base = tr.Base.(*http.Transport)
	}
	ctx, cancel := context.WithCancel(context.Background())
	base.Protocols = new(http.Protocols)
	base.Protocols.SetUnencryptedHTTP2(true)
	base.DialContext = func(context.Context, string, string) (net.Conn, error) {
		time.Sleep(roundTrip)
		client, server := cluster.Pipe()
		context.AfterFunc(ctx, func() { server.Close() })
		go script(h2.Conn{Conn: server})
		return client, nil
	}
	if s.pooled {
		tr.Base = &rebound.Pool{Base: base}
	}
	if s.byWrap {
		tr = tr.Wrap(func(base http.RoundTripper) http.RoundTripper { return wrapped(base) })
	} else if s.wrapped {
		tr.Base = wrapped(tr.Base)
	}
	return tr, func() { cancel(); time.Sleep(time.Hour) } // for the timers of net/http
}

func postOver(ctx context.Context, tr *rebound.Transport, body string) (got result, done rebound.Event) {
	ctx = rebound.WithPolicy(ctx, func(p *rebound.Policy) { p.OnDone = func(e rebound.Event) { done = e } })
	return fetch(tr, request(ctx, "POST", h2URL, strings.NewReader(body))), done
}

// An h2Case is one stack and one body.
type h2Case struct {
	h2Stack
	body string
}

// blind reports that net/http cannot be made to say why it would resend.
func (c h2Case) blind() bool {
	return c.guesses() || !c.pooled && !c.newClient && c.body == "" && sinceGo127
}

// guesses reports that rebound cannot reach the transport beneath the wrapper.
func (s h2Stack) guesses() bool { return s.wrapped && !s.pooled && !s.byWrap }

// post sends a POST to a server whose first n requests meet fault, and counts those.
func (c h2Case) post(t *testing.T, n int32, fault func(h2.Conn, uint32)) (got result, done rebound.Event, struck int32) {
	fault, count := counting(fault)
	tr, hangUp := c.over(0, faultFirst(n, fault))
	defer hangUp()
	if below, calls := tr.Base, 0; c.wrapped {
		tr.Base = step(func(req *http.Request) (*http.Response, error) {
			calls++
			equal(t, "the wrapper has GetBody", req.GetBody != nil, true)
			if c.rerouted {
				req = req.Clone(req.Context())
				req.URL.Host = "127.0.0.2"
			}
			return below.RoundTrip(req)
		})
		defer func() { equal(t, "calls of Base", calls, done.Attempt) }()
	}
	got, done = postOver(t.Context(), tr, c.body)
	return got, done, count.Load()
}

func eachH2Case(t *testing.T, f func(*testing.T, h2Case)) {
	for _, s := range []h2Stack{
		{}, {pooled: true}, {newClient: true},
		{wrapped: true}, {wrapped: true, pooled: true}, {wrapped: true, pooled: true, rerouted: true},
		{wrapped: true, byWrap: true}, {wrapped: true, byWrap: true, newClient: true},
	} {
		for _, body := range []string{"", "order", content(20<<10, 1)} {
			bubble(t, fmt.Sprintf("%+v, %d bytes", s, len(body)), func(t *testing.T) { f(t, h2Case{s, body}) })
		}
	}
}

// afterWork strikes when a server has had a stream for some time.
func afterWork(took time.Duration, fault func(h2.Conn, uint32)) func(h2.Conn, uint32) {
	return func(c h2.Conn, stream uint32) { time.AfterFunc(took, func() { fault(c, stream) }) }
}

func TestPostIsNotResentAfterItsStreamIsReset(t *testing.T) {
	eachH2Case(t, func(t *testing.T, c h2Case) {
		faults := map[string]func(h2.Conn, uint32){
			"REFUSED_STREAM": reset(0x7),
			"late REFUSED_STREAM on a closing connection": afterWork(101*ms, h2.Conn.RefuseWhileClosing),
			"late PROTOCOL_ERROR":                         afterWork(101*ms, reset(0x1)),
		}
		if !c.guesses() {
			faults["REFUSED_STREAM on a closing connection"] = h2.Conn.RefuseWhileClosing
		}
		for name, fault := range faults {
			got, _, struck := c.post(t, 1000, fault)
			equal(t, "sends after "+name, struck, 1)
			equal(t, "MaybeApplied after "+name, asError(t, got.err, rebound.ReasonUnsafe, 1).MaybeApplied, true)
			if name == "REFUSED_STREAM" {
				wantText(t, got.err, name)
			}
		}

		got, _, struck := c.post(t, 1000, reset(0x1))
		equal(t, "MaybeApplied", asError(t, got.err, rebound.ReasonUnsafe, 1).MaybeApplied, true)
		if !c.guesses() || sinceGo127 {
			equal(t, "sends after PROTOCOL_ERROR", struck, 1)
		} else {
			equal(t, "sends, where it looks like a GOAWAY", struck, 3)
		}
	})
}

func TestGoAwayCostsAPostNoAttempt(t *testing.T) {
	eachH2Case(t, func(t *testing.T, c h2Case) {
		got, done, struck := c.post(t, 2, goAway)
		if c.blind() && !c.guesses() { // it cannot be told from a reset, and is not guessed at
			equal(t, "MaybeApplied", asError(t, got.err, rebound.ReasonUnsafe, 1).MaybeApplied, true)
			return
		}
		got.want(t, 200)
		equal(t, "sends that met a GOAWAY", struck, 2)
		equal(t, "attempts, MaybeApplied and promptness", fmt.Sprint(done.Attempt, done.MaybeApplied, done.Elapsed < 5*ms), "1 false true")

		if got, _, struck := c.post(t, 1000, goAway); c.blind() || c.body == "" && sinceGo127 {
			wantText(t, asError(t, got.err, rebound.ReasonUnsafe, 1), "3 times")
			equal(t, "sends", struck, 3)
		} else {
			equal(t, "MaybeApplied", asError(t, got.err, rebound.ReasonAttempts, 5).MaybeApplied, false)
			equal(t, "sends", struck, 15)
		}
	})
}

// When a backend dies, haproxy resets the stream, and has a 503 for the resend.
func TestPostIsRetriedAfterAGoAwayOnlyIfThatIsCertain(t *testing.T) {
	eachH2Case(t, func(t *testing.T, c h2Case) {
		for _, status := range []int{503, 429, 404} {
			var sends atomic.Int32
			got, done, _ := c.post(t, 2, func(conn h2.Conn, stream uint32) {
				if sends.Add(1) == 1 {
					goAway(conn, stream)
				} else {
					conn.Answer(stream, status)
				}
			})
			switch equal(t, "MaybeApplied", done.MaybeApplied, c.blind()); {
			case c.blind() && !c.guesses():
				wantError(t, got.err, rebound.ReasonUnsafe, 1)
			case c.blind() || status == 404:
				got.want(t, status)
			default:
				got.want(t, 200)
			}
		}
	})
}

func TestHostThatResetAStreamIsNotGuessedAtForAMinute(t *testing.T) {
	for wait, trusted := range map[time.Duration]bool{59 * sec: false, 60 * sec: true} {
		bubble(t, wait.String(), func(t *testing.T) {
			tr, hangUp := h2Stack{wrapped: true}.over(0, faultFirst(2, func(c h2.Conn, stream uint32) {
				if stream == 1 {
					reset(0x7)(c, stream)
				} else {
					goAway(c, stream)
				}
			}))
			defer hangUp()
			postOver(t.Context(), tr, "order")
			time.Sleep(wait)
			got, _ := postOver(t.Context(), tr, "order")
			equal(t, "success after a GOAWAY", got.status == 200, trusted)
		})
	}
}

// HTTP/2 moves on, with nothing written, from a connection that has become unusable.
func TestOnlyTheConnectionThatHadThePostMustHaveGoneAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, _ := outcome(step(func(req *http.Request) (*http.Response, error) {
			trace := httptrace.ContextClientTrace(req.Context())
			for _, event := range []string{"goes away", "is unusable", "answers"} {
				conn, _ := cluster.Pipe()
				trace.GetConn("api.test:443")
				trace.GotConn(httptrace.GotConnInfo{Conn: conn})
				if event == "goes away" {
					trace.WroteHeaderField(":authority", nil)
					trace.WroteHeaders()
					conn.Close()
				}
			}
			if err := req.Context().Err(); err != nil {
				return nil, err
			}
			return answer(200)(req)
		}), quick(), post(t, mockURL))
		got.want(t, 200)
	})
}

// A deploy is a proxy that retires its first connection, whose backend may die after that.
// The body of each POST is its number.
type deploy struct {
	roundTrip time.Duration
	work      []time.Duration // of each POST

	mu      sync.Mutex
	applied []int
	old     h2.Conn
	closing bool
	last    uint32               // the latest stream that old let in
	open    map[uint32]time.Time // when those arrived that have had no answer
	newest  uint32               // that has had one
}

func (d *deploy) after(wait time.Duration, f func()) {
	time.AfterFunc(wait, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		f()
	})
}

func (d *deploy) serve(c h2.Conn) {
	c.Serve(h2.Data, func(stream uint32, body []byte) {
		n, _ := strconv.Atoi(string(body))
		d.after(d.roundTrip, func() { d.apply(c, stream, n) }) // the way there and the way back, in one
	})
}

func (d *deploy) apply(c h2.Conn, stream uint32, n int) {
	if n == 0 {
		d.old = c
	}
	if c == d.old {
		if d.closing {
			return
		}
		d.last, d.open[stream] = stream, time.Now()
	}
	d.applied[n]++
	d.after(d.work[n], func() {
		if c == d.old {
			if _, open := d.open[stream]; !open {
				return
			}
			delete(d.open, stream)
			d.newest = max(d.newest, stream)
		}
		c.Answer(stream, 200)
	})
}

func (d *deploy) reload() {
	d.closing = true
	d.old.GoAway(d.last, 0)
}

// die resets the open streams of the old connection. It reports whether a GOAWAY could
// have done the same: they are the last ones, and none is older than 100 ms.
func (d *deploy) die() (likeAGoAway bool) {
	likeAGoAway = true
	for stream, arrived := range d.open {
		likeAGoAway = likeAGoAway && stream > d.newest && time.Since(arrived) <= 100*ms
		reset(0x7)(d.old, stream)
	}
	clear(d.open)
	return likeAGoAway
}

func TestDeployUnderAWrapperLosesNoPostAndDoublesNoneThatCanBeTold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		millis := func(name string, most int) time.Duration {
			return time.Duration(rapid.IntRange(1, most).Draw(t, name)) * ms
		}
		d := &deploy{roundTrip: millis("round trip", 400), work: []time.Duration{0}, open: map[uint32]time.Time{}}
		starts := []time.Duration{0}
		for n := range rapid.IntRange(1, 12).Draw(t, "POSTs") { // the odd microseconds keep events in one order
			starts, d.work = append(starts, millis("start", 100)+time.Duration(n+1)*time.Microsecond), append(d.work, millis("work", 400))
		}
		d.applied = make([]int, len(starts))
		reload, dies := d.roundTrip+millis("reload", 100), rapid.Bool().Draw(t, "the backend dies")
		death := reload + millis("death", 200)

		rapid.SyncTest(t, func(t *rapid.T) {
			tr, hangUp := h2Stack{wrapped: true}.over(d.roundTrip, d.serve)
			postOver(t.Context(), tr, "0") // opens the connection
			likeAGoAway := false
			d.after(reload, d.reload)
			if dies {
				d.after(death, func() { likeAGoAway = d.die() })
			}
			var calls sync.WaitGroup
			ends := make([]rebound.Event, len(starts))
			for n := 1; n < len(starts); n++ {
				calls.Go(func() {
					time.Sleep(starts[n])
					_, ends[n] = postOver(t.Context(), tr, strconv.Itoa(n))
				})
			}
			calls.Wait()
			hangUp()

			d.mu.Lock()
			defer d.mu.Unlock()
			for n := 1; n < len(starts); n++ {
				switch end, applied := ends[n], d.applied[n]; {
				case !dies && (end.Err != nil || end.Attempt != 1 || applied != 1),
					end.Err != nil && applied > 0 && !end.MaybeApplied,
					applied > 1 && !likeAGoAway:
					t.Fatalf("POST %d was applied %d times, and ended with %+v", n, applied, end)
				}
			}
		})
	})
}
