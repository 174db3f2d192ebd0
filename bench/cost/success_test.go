package cost

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

var kibibyte = bytes.Repeat([]byte("x"), 1<<10)

// memoryURL is only ever given to a base that opens no socket.
const memoryURL = "http://memory.test/"

// memory is a base that costs as little as one can.
type memory struct{}

var memoryHeader = http.Header{"Content-Type": {"application/json"}, "Date": {"Mon, 01 Jan 2024 00:00:00 GMT"}}

func (memory) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return nil, err
		}
	}
	const body = `{"ok":true}`
	return &http.Response{
		StatusCode: http.StatusOK, Header: memoryHeader, Request: req,
		ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body)),
	}, nil
}

// A workload makes the requests of one goroutine.
type workload struct {
	req  *http.Request
	body io.ReadCloser
	data *bytes.Reader
}

func newWorkload(b *testing.B, method, url string) *workload {
	w := &workload{data: bytes.NewReader(kibibyte)}
	var body io.Reader
	if method == http.MethodPost {
		body = w.data
	}
	req, err := http.NewRequest(method, url, body)
	if err != nil {
		b.Error(err)
	}
	w.req, w.body = req, req.Body
	return w
}

// once reuses the request, so that making one does not dilute the differences.
func (w *workload) once(b *testing.B, send sender) {
	w.data.Reset(kibibyte)
	w.req.Body = w.body // some peers replace it
	finish(b, send, w.req)
}

func finish(b *testing.B, send sender, req *http.Request) {
	resp, err := send(req)
	if err != nil {
		b.Error(err)
		return
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		b.Errorf("got status %d and error %v", resp.StatusCode, err)
	}
}

func serialAndParallel(b *testing.B, url string, newSender func(library) sender) {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		each(b, method, func(b *testing.B, l library) {
			w, send := newWorkload(b, method, url), newSender(l)
			for b.Loop() {
				w.once(b, send)
			}
		})
		each(b, method+"-parallel", func(b *testing.B, l library) {
			send := newSender(l)
			b.RunParallel(func(pb *testing.PB) {
				for w := newWorkload(b, method, url); pb.Next(); {
					w.once(b, send)
				}
			})
		})
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	serialAndParallel(b, memoryURL, func(l library) sender { return l.wrap(memory{}).RoundTrip })
}

func BenchmarkClient(b *testing.B) {
	serialAndParallel(b, memoryURL, func(l library) sender { return l.client(memory{}) })
}

// BenchmarkAdded reports the allocations that a success adds to a bare transport's.
func BenchmarkAdded(b *testing.B) {
	added := func(name, method string, l library) {
		b.Run(name, func(b *testing.B) {
			w := newWorkload(b, method, memoryURL)
			allocs := func(send sender) float64 { return testing.AllocsPerRun(1000, func() { w.once(b, send) }) }
			for b.Loop() {
				b.ReportMetric(allocs(l.client(memory{}))-allocs(named("bare").client(memory{})), "allocs")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
	added("GET", http.MethodGet, named("rebound"))
	added("POST", http.MethodPost, named("rebound"))
	added("Stack", http.MethodGet, stacks[1])
}

func loopback(b *testing.B, h2 bool, h http.HandlerFunc) *httptest.Server {
	s := httptest.NewUnstartedServer(h)
	if s.EnableHTTP2 = h2; h2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	s.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = 256
	b.Cleanup(s.Close)
	return s
}

func sink(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	_, _ = io.WriteString(w, `{"ok":true}`)
}

func overLoopback(b *testing.B, h2 bool) {
	s := loopback(b, h2, sink)
	serialAndParallel(b, s.URL, func(l library) sender { return l.client(s.Client().Transport) })
}

func BenchmarkHTTP1(b *testing.B) { overLoopback(b, false) }
func BenchmarkHTTP2(b *testing.B) { overLoopback(b, true) }
