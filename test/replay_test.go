package test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/rebound/rebound"
)

func tempFile(t testing.TB, data string) *os.File {
	name := filepath.Join(t.TempDir(), "body")
	equal(t, "writing", os.WriteFile(name, []byte(data), 0o600), nil)
	f, err := os.Open(name)
	equal(t, "opening", err, nil)
	return f
}

// echo answers with the request's framing and body.
func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		abort(w, r)
	}
	fmt.Fprint(w, r.ContentLength, r.TransferEncoding, r.Trailer, string(body))
}

// seekable is a counted body that can also seek.
type seekable struct {
	*counted
	io.Seeker
}

func bodyKinds(t *testing.T, url, data string) map[string]func() *http.Request {
	put := func(body io.Reader) *http.Request { return request(t.Context(), "PUT", url, body) }
	return map[string]func() *http.Request{
		"memory": func() *http.Request { return put(strings.NewReader(data)) },
		"stream": func() *http.Request { return put(&counted{Reader: strings.NewReader(data)}) },
		"seeker": func() *http.Request {
			r := strings.NewReader(data)
			return put(seekable{&counted{Reader: r}, r})
		},
		"file at byte 6": func() *http.Request {
			f := tempFile(t, "header"+data)
			_, _ = f.Seek(6, io.SeekStart)
			return put(f)
		},
		"pipe": func() *http.Request {
			r, w, _ := os.Pipe()
			go func() {
				defer w.Close()
				_, _ = io.WriteString(w, data)
			}()
			return put(r)
		},
		"GetBody with ContentLength 0": func() *http.Request {
			req := put(&counted{Reader: strings.NewReader(data)})
			req.GetBody = func() (io.ReadCloser, error) { return &counted{Reader: strings.NewReader(data)}, nil }
			return req
		},
		"GET with an empty body": func() *http.Request {
			return request(t.Context(), "GET", url, &counted{Reader: strings.NewReader("")})
		},
		"trailer set at the end": func() *http.Request {
			trailer := http.Header{"Sum": nil}
			req := put(io.MultiReader(strings.NewReader(data), readerFunc(func([]byte) (int, error) {
				trailer.Set("Sum", "42")
				return 0, io.EOF
			})))
			req.Trailer = trailer
			return req
		},
	}
}

func TestBodyIsReplayedAsABareTransportSendsIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		size  int
		first http.HandlerFunc
	}{
		"after a 503 that closes": {1 << 10, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Connection", "close")
			w.WriteHeader(http.StatusServiceUnavailable)
		}},
		"after a 429 that reads nothing": {8 << 20, reply(429)},
	} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
				var count atomic.Int32
				s := serve(inTurn(&count, echo, c.first, echo))
				for kind, newRequest := range bodyKinds(t, s.URL, content(c.size, 1)) {
					t.Run(kind, func(t *testing.T) {
						count.Store(0)
						bare := fetch(s.Client().Transport, newRequest()).want(t, 200)
						fetch(newRig(s.Client().Transport, quick()), newRequest()).want(t, 200).wantBody(t, bare.body)
					})
				}
			})
		})
	}
}

func TestFileEndsUpClosed(t *testing.T) {
	f := tempFile(t, "data")
	fetch(newRig(play(answer(503), answer(200)), quick()), request(t.Context(), "PUT", mockURL, f)).want(t, 200)
	wantIs(t, f.Close(), os.ErrClosed)
}

func TestMaxBufferedBody(t *testing.T) {
	for _, c := range []struct {
		name         string
		size, length int
		first        step
		attempts     int
	}{
		{"at the limit", 100, 0, answer(503), 2},
		{"over the limit", 101, 0, answer(503), 1},
		{"declared over the limit", 101, 101, answer(503), 1},
		{"over the limit but unread", 1000, 1000, fail(errRefused), 2},
	} {
		bubble(t, c.name, func(t *testing.T) {
			body := &counted{Reader: strings.NewReader(content(c.size, 1))}
			req := request(t.Context(), "PUT", mockURL, body)
			req.ContentLength = int64(c.length)
			base := play(c.first, echoStep)
			r := newRig(base, rebound.Policy{MaxBufferedBody: 100})
			if got := fetch(r, req); c.attempts == 1 {
				got.want(t, 503).wantBody(t, "Service Unavailable")
				r.wantGiveUp(t, rebound.ReasonBody)
			} else {
				got.wantBody(t, content(c.size, 1))
			}
			equal(t, "attempts", base.sent(), c.attempts)
			equal(t, "closes", body.closes.Load(), 1)
		})
	}
	bubble(t, "an upload that goes on during the wait cannot spoil the retry", func(t *testing.T) {
		data := content(1<<20, 1)
		source := strings.NewReader(data)
		r := newRig(play(func(req *http.Request) (*http.Response, error) {
			time.AfterFunc(time.Millisecond, func() { _, _ = io.Copy(io.Discard, req.Body) })
			return response(503, stalled(req.Context())), nil // keeps the attempt alive
		}, func(req *http.Request) (*http.Response, error) {
			between(t, "bytes copied during the wait", len(data)-source.Len(), 1, 64<<10)
			return echoStep(req)
		}), rebound.Policy{MaxBufferedBody: 100})
		fetch(r, request(t.Context(), "PUT", mockURL, &counted{Reader: source})).wantBody(t, data)
	})
}

func echoStep(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	return response(200, bytes.NewReader(body)), nil
}

func TestBytesOfAnInterruptedReadReachTheNextAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := io.MultiReader(strings.NewReader("ab"), drip(1, 40*time.Second), strings.NewReader("cd"))
		r := newRig(step(echoStep), rebound.Policy{})
		fetch(r, request(t.Context(), "PUT", mockURL, body)).wantBody(t, "abxcd")
		equal(t, "retries", len(r.retries), 1)
	})
}

func TestTrailerSetDuringAWaitIsSentAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, w := io.Pipe()
		req := request(t.Context(), "PUT", mockURL, body)
		req.Trailer = http.Header{"Sum": nil}
		fetch(newRig(play(func(*http.Request) (*http.Response, error) {
			time.AfterFunc(time.Millisecond, func() {
				req.Trailer.Set("Sum", "42")
				w.Close()
			})
			return nil, errReset
		}, func(sent *http.Request) (*http.Response, error) {
			equal(t, "trailer before the body", sent.Trailer.Get("Sum"), "") // or the two would share a map
			defer func() { equal(t, "trailer after the body", sent.Trailer.Get("Sum"), "42") }()
			return answer(200)(sent)
		}), rebound.Policy{}), req).want(t, 200)
	})
}

// rewritable returns ways to PUT a file, each with a function that rewrites it.
func rewritable(t *testing.T, url, data string) map[string]func() (*http.Request, func(string)) {
	through := func(first, later func(*os.File) io.ReadCloser) func() (*http.Request, func(string)) {
		return func() (*http.Request, func(string)) {
			f := tempFile(t, data)
			req := request(t.Context(), "PUT", url, first(f))
			if later != nil {
				req.GetBody = func() (io.ReadCloser, error) {
					again, err := os.Open(f.Name())
					return later(again), err
				}
			}
			return req, func(data string) { equal(t, "rewriting", os.WriteFile(f.Name(), []byte(data), 0o600), nil) }
		}
	}
	open := func(f *os.File) io.ReadCloser { return f }
	loaded := func(f *os.File) io.ReadCloser {
		defer f.Close()
		data, _ := io.ReadAll(f)
		return io.NopCloser(bytes.NewReader(data))
	}
	return map[string]func() (*http.Request, func(string)){
		"file": through(open, nil), "reopened": through(open, open),
		"loaded": through(loaded, loaded), "loaded, then reopened": through(loaded, open),
	}
}

func TestBodyThatChangesBetweenAttempts(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		for _, pad := range []string{"", content(100<<10, 1)} {
			old := pad + `{"v":1}`
			for now, want := range map[string]string{
				pad + `{"v":2,"more":true}`: "not what it was", pad + `{"v":3}`: "not what it was", pad + "{}": "shorter", old + "\n": "",
			} {
				stored := make(chan string, 100)
				s := serve(func(w http.ResponseWriter, r *http.Request) {
					if body, err := io.ReadAll(r.Body); err == nil {
						stored <- string(body)
					}
					if r.Header.Get("Attempt") == "1" {
						w.WriteHeader(http.StatusBadGateway)
					}
				})
				numbered := step(func(req *http.Request) (*http.Response, error) {
					req.Header = header("Attempt", fmt.Sprint(rebound.Attempt(req.Context())))
					return s.Client().Transport.RoundTrip(req)
				})
				for kind, newRequest := range rewritable(t, s.URL, old) {
					for _, length := range []int{0, len(old)} {
						req, rewrite := newRequest()
						req.ContentLength = int64(length)
						p := quick()
						p.OnRetry = func(rebound.Event) { rewrite(now) }
						var told error
						p.OnDone = func(e rebound.Event) { told = e.Err }
						if got := fetch(&rebound.Transport{Base: numbered, Policy: p}, req); want == "" {
							got.want(t, 200)
						} else if got.status == 200 || !strings.Contains(fmt.Sprint(told), want) {
							t.Errorf("%s of length %d: got status %d and error %v, want %q", kind, length, got.status, told, want)
						}
					}
				}
				s.Close()
				for len(stored) > 0 {
					equal(t, "the server has the first version", <-stored == old, true)
				}
			}
		}
	})
}

// However much of it the first attempt read, a whole request holds one version.
func TestServerGetsOneWholeVersionOrNoWholeRequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("ab")), 1, 6, -1)
		old, now := text.Draw(t, "old"), text.Draw(t, "now")
		read, declared := rapid.IntRange(0, 7).Draw(t, "read at first"), rapid.Bool().Draw(t, "declared")
		source := strings.NewReader(old)
		req := request(t.Context(), "PUT", mockURL, seekable{&counted{Reader: iotest.HalfReader(source)}, source})
		if rapid.Bool().Draw(t, "GetBody") {
			req.GetBody = func() (io.ReadCloser, error) { return &counted{Reader: strings.NewReader(now)}, nil }
		}
		limit := int64(100)
		if declared {
			req.ContentLength, limit = int64(len(old)), int64(len(old))
		}
		got := fetch(newRig(play(func(req *http.Request) (*http.Response, error) {
			_, _ = io.CopyN(io.Discard, req.Body, int64(read))
			source.Reset(now)
			return nil, errReset
		}, func(req *http.Request) (*http.Response, error) {
			body, err := io.ReadAll(io.LimitReader(req.Body, limit)) // as HTTP/1.1 sends it
			return response(200, bytes.NewReader(body)), err
		}), rebound.Policy{BaseDelay: 1}), req)
		grew := strings.HasPrefix(now, old) && (now == old || read > len(old))
		if got.err == nil && got.body != old && got.body != now || grew && got.body != old {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestGetBodyThatFails(t *testing.T) {
	gone, spent := errors.New("source is gone"), bytes.NewBufferString("data")
	for want, getBody := range map[string]func() (io.ReadCloser, error){
		"source is gone": func() (io.ReadCloser, error) { return nil, gone },
		"no body":        func() (io.ReadCloser, error) { return nil, nil },
		"shorter":        func() (io.ReadCloser, error) { spent.Reset(); return io.NopCloser(spent), nil },
	} {
		bubble(t, want, func(t *testing.T) {
			// Longer than what is drained during the wait, and still being read.
			page := content(100<<10, 1)
			req := request(t.Context(), "PUT", mockURL, strings.NewReader("data"))
			req.GetBody = getBody
			rest := strings.NewReader(page)
			r := newRig(answerWith(503, readerFunc(func(p []byte) (int, error) {
				n, err := rest.Read(p)
				time.Sleep(5 * time.Second)
				return n, err
			})), rebound.Policy{})
			fetch(r, req).want(t, 503).wantBody(t, page)
			r.wantGiveUp(t, rebound.ReasonBody)
			wantText(t, r.giveUps[0].Err, want)
		})
	}
}

func TestBodiesThatBaseGetsAreClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		extra := &counted{Reader: strings.NewReader("data")}
		req := request(t.Context(), "PUT", mockURL, &counted{Reader: strings.NewReader("data")})
		req.GetBody = func() (io.ReadCloser, error) { return extra, nil }
		fetch(newRig(step(func(req *http.Request) (*http.Response, error) {
			_, _ = req.GetBody() // as a signer does, to hash it
			return echoStep(req)
		}), quick()), req).wantBody(t, "data")
		synctest.Wait()
		equal(t, "closes", extra.closes.Load(), 1)
	})
}

func TestFullDuplex(t *testing.T) {
	overBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *httptest.Server) {
		s := serve(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			for w.(http.Flusher).Flush(); ; w.(http.Flusher).Flush() {
				if _, err := io.CopyN(w, r.Body, 4); err != nil {
					return
				}
			}
		})
		body, w := io.Pipe()
		defer w.Close()
		resp, err := newRig(s.Client().Transport, quick()).RoundTrip(request(t.Context(), "POST", s.URL, body))
		equal(t, "error", err, nil)
		defer resp.Body.Close()
		for _, word := range []string{"ping", "pong"} {
			_, _ = io.WriteString(w, word)
			got, err := io.ReadAll(io.LimitReader(resp.Body, 4))
			result{body: string(got), err: err}.wantBody(t, word)
		}
	})
}

// A fault is one drawn attempt: how much of the request the server reads, how
// long it takes, and how it ends.
type fault struct {
	Read    int
	Takes   time.Duration
	Outcome string
	Lingers bool // the transport reads on after it has returned
}

var faults = rapid.Custom(func(t *rapid.T) fault {
	return fault{
		rapid.IntRange(0, 100<<10).Draw(t, "read"),
		time.Duration(rapid.IntRange(0, 40).Draw(t, "seconds")) * time.Second,
		rapid.SampledFrom([]string{"refused", "reset", "reset without GotConn", "429", "502", "503", "504", "404", "200"}).Draw(t, "outcome"),
		rapid.Bool().Draw(t, "lingers"),
	}
})

func TestAnySequenceOfFaults(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := content(rapid.IntRange(1, 80<<10).Draw(t, "size"), 1)
		kind := rapid.SampledFrom([]string{"GetBody", "seeker", "stream"}).Draw(t, "kind")
		method := rapid.SampledFrom([]string{"PUT", "POST"}).Draw(t, "method")
		plan := rapid.SliceOfN(faults, 8, 8).Draw(t, "faults")
		p := rebound.Policy{
			MaxAttempts:     rapid.IntRange(1, 8).Draw(t, "attempts"),
			Budget:          time.Duration(rapid.IntRange(1, 200).Draw(t, "budget")) * time.Second,
			MaxBufferedBody: rapid.Int64Range(0, 100<<10).Draw(t, "buffer"),
		}
		rapid.SyncTest(t, func(t *rapid.T) {
			var bodies []*counted
			open := func(r io.Reader) *counted {
				bodies = append(bodies, &counted{Reader: r})
				return bodies[len(bodies)-1]
			}
			source := strings.NewReader(data)
			req := request(t.Context(), method, mockURL, open(source))
			switch kind {
			case "GetBody":
				req.GetBody = func() (io.ReadCloser, error) { return open(strings.NewReader(data)), nil }
			case "seeker":
				req.Body = seekable{bodies[0], source}
			}

			var corrupt atomic.Bool
			sent, mayHaveRun := 0, false
			got := fetch(&rebound.Transport{Policy: p, Base: step(func(req *http.Request) (*http.Response, error) {
				f := plan[sent]
				if sent++; method == "POST" && mayHaveRun {
					t.Fatalf("attempt %d repeats a POST that may have run", sent)
				}
				if f.Outcome == "refused" {
					return traced(false, slowly(f.Takes, fail(errRefused)))(req)
				}
				if f.Outcome == "reset without GotConn" {
					httptrace.ContextClientTrace(req.Context()).GetConn("")
					_, _ = req.Body.Read(make([]byte, 1))
					mayHaveRun = true
					return nil, errReset
				}
				var seen bytes.Buffer
				receive := func(n int) {
					_, err := io.CopyN(&seen, req.Body, int64(n))
					if !strings.HasPrefix(data, seen.String()) || err == io.EOF && seen.Len() != len(data) {
						corrupt.Store(true)
					}
				}
				if receive(f.Read); f.Lingers {
					time.AfterFunc(f.Takes+time.Second, func() { receive(1 << 20) })
				}
				resp, err := traced(true, slowly(f.Takes, func(*http.Request) (*http.Response, error) {
					var status int
					if _, err := fmt.Sscan(f.Outcome, &status); err != nil {
						return nil, errReset
					}
					return response(status, open(strings.NewReader("page"))), nil
				}))(req)
				mayHaveRun = err != nil || f.Outcome != "429" && (f.Outcome != "503" || f.Takes > time.Second)
				return resp, err
			})}, req)
			time.Sleep(time.Minute)

			if sent > p.MaxAttempts || got.took > p.Budget || corrupt.Load() || got.status != 0 && got.body != "page" {
				t.Fatalf("%d attempts; result %+v; corrupt: %v", sent, got, corrupt.Load())
			}
			for i, body := range bodies {
				if n := body.closes.Load(); n != 1 {
					t.Fatalf("body %d of %d was closed %d times", i, len(bodies), n)
				}
			}
		})
	})
}

// uploads returns ways to PUT size bytes, and the most memory each may take.
func uploads(t testing.TB, size int64) map[string]func() uint64 {
	f := tempFile(t, "")
	defer f.Close()
	equal(t, "growing the file", os.Truncate(f.Name(), size), nil)
	put := func(body io.Reader, steps ...step) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := fetch(newRig(play(steps...), quick()), request(t.Context(), "PUT", mockURL, body))
		runtime.ReadMemStats(&after)
		equal(t, "error", got.err, nil)
		return after.TotalAlloc - before.TotalAlloc
	}
	file := func() io.Reader {
		f, err := os.Open(f.Name())
		equal(t, "opening", err, nil)
		return f
	}
	return map[string]func() uint64{
		"file-once":     func() uint64 { return put(file(), answer(200)) },
		"file-replayed": func() uint64 { return put(file(), answer(503), answer(200)) },
		"pipe": func() uint64 {
			r, w := io.Pipe()
			go func() {
				_, err := io.CopyN(w, endless, size)
				w.CloseWithError(err)
			}()
			return put(r, answer(503))
		},
	}
}

func TestUploadMemory(t *testing.T) {
	upload := uploads(t, 32<<20)
	between(t, "bytes to replay a file", upload["file-replayed"](), 0, 1<<20)
	between(t, "bytes to send a pipe", upload["pipe"](), 10<<20, 11<<20)
}

func BenchmarkUpload256MiB(b *testing.B) {
	upload := uploads(b, 256<<20)
	for _, name := range []string{"file-once", "file-replayed", "pipe"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				upload[name]()
			}
		})
	}
}
