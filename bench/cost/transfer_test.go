package cost

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

const large = 256 << 20

// A mover returns the operation that moves a large body through a library.
type mover func(*testing.B, library) func()

var transfers = []struct {
	name    string
	prepare func(*testing.B) mover
}{
	{"download", func(b *testing.B) mover { return download(b, `"v1"`) }},
	{"download-no-validator", func(b *testing.B) mover { return download(b, "") }},
	{"upload", upload},
}

func BenchmarkTransfer(b *testing.B) {
	for _, t := range transfers {
		op := t.prepare(b)
		each(b, t.name, func(b *testing.B, l library) {
			b.SetBytes(large)
			move := op(b, l)
			for b.Loop() {
				move()
			}
		})
	}
}

func download(b *testing.B, etag string) mover {
	chunk := make([]byte, 1<<20)
	s := loopback(b, false, func(w http.ResponseWriter, _ *http.Request) {
		if etag != "" {
			w.Header().Set("ETag", etag)
			w.Header().Set("Accept-Ranges", "bytes")
		}
		w.Header().Set("Content-Length", strconv.Itoa(large))
		for range large / len(chunk) {
			_, _ = w.Write(chunk)
		}
	})
	return func(b *testing.B, l library) func() {
		w, send := newWorkload(b, http.MethodGet, s.URL), l.client(s.Client().Transport)
		return func() {
			resp, err := send(w.req)
			if err != nil {
				b.Fatal(err)
			}
			defer resp.Body.Close()
			// Hiding Discard's ReadFrom gives the 32 KiB reads of a copy to a file.
			if n, err := io.Copy(struct{ io.Writer }{io.Discard}, resp.Body); n != large || err != nil {
				b.Fatalf("got %d bytes and error %v", n, err)
			}
		}
	}
}

func upload(b *testing.B) mover {
	name := filepath.Join(b.TempDir(), "large")
	if err := os.WriteFile(name, make([]byte, large), 0o600); err != nil {
		b.Fatal(err)
	}
	s := loopback(b, false, sink)
	return func(b *testing.B, l library) func() {
		send := l.client(s.Client().Transport)
		return func() {
			f, err := os.Open(name)
			if err != nil {
				b.Fatal(err)
			}
			defer f.Close() // not every peer does
			req, err := http.NewRequest(http.MethodPut, s.URL, f)
			if err != nil {
				b.Fatal(err)
			}
			req.ContentLength = large
			finish(b, send, req)
		}
	}
}
