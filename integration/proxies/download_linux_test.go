package proxies

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestReplacedFileIsNeverSpliced(t *testing.T) {
	const size = 1 << 20
	before, after := bytes.Repeat([]byte("a"), size), bytes.Repeat([]byte("b"), size)
	lateChange := slices.Concat(before[:size/2], after[size/2:])

	through(t, func(t *testing.T, route route) {
		r := newRig(t, route, settings{Files: true}, nil)
		for _, test := range []struct {
			name     string
			age      time.Duration // of the file, as its download begins
			later    time.Duration // the change of its mtime
			next     []byte
			finishes bool
		}{
			{name: "within the second", next: after},
			{name: "within the second, beyond the break", next: lateChange, finishes: true},
			{name: "with a new ETag", age: time.Hour, later: time.Hour, next: after},
			{name: "a fresh file stays", next: before, finishes: true},
			{name: "an old file stays", age: time.Hour, next: before, finishes: true},
		} {
			t.Run(test.name, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				r.proxy.restart(func(s *settings) { s.Trickle = true })
				resp, modified := r.beginDownload(ctx, t, before, test.age)
				defer resp.Body.Close()
				start := make([]byte, 1<<10)
				_, err := io.ReadFull(resp.Body, start)
				must(t, err)

				r.proxy.publish(t, test.next, modified.Add(test.later))
				r.proxy.restart(func(s *settings) { s.Trickle = false })
				rest, err := io.ReadAll(io.LimitReader(resp.Body, 2*size))

				got := slices.Concat(start, rest)
				t.Logf("%d bytes, of which %d are new, and error %v", len(got), len(got)-bytes.Count(got, []byte("a")), err)
				switch {
				case !bytes.HasPrefix(before, got) && !bytes.HasPrefix(test.next, got):
					t.Error("two versions were joined")
				case err == nil && !bytes.Equal(got, test.next):
					t.Error("want an error, or all of the only version that is left")
				case err != nil && test.finishes:
					t.Error("want the download to be finished")
				}

				head := r.fetch(ctx, t, http.MethodHead)
				defer head.Body.Close()
				if was, is := resp.Header.Get("ETag"), head.Header.Get("ETag"); was == "" || (was == is) != (test.later == 0) {
					t.Errorf("the ETag went from %s to %s, so this tested another case", was, is)
				}
			})
		}
	}, nginx)
}

// beginDownload publishes a file of the given age and asks for it. It starts
// over if a file of no age has seen the clock's second end.
func (r *rig) beginDownload(ctx context.Context, t *testing.T, content []byte, age time.Duration) (resp *http.Response, modified time.Time) {
	await(t, "an answer within the second", func() bool {
		modified = time.Now().Add(-age)
		r.proxy.publish(t, content, modified)
		resp = r.fetch(ctx, t, http.MethodGet)
		if age == 0 && resp.Header.Get("Last-Modified") != resp.Header.Get("Date") {
			resp.Body.Close()
			return false
		}
		return true
	})
	return resp, modified
}

func (r *rig) fetch(ctx context.Context, t *testing.T, method string) *http.Response {
	req, err := http.NewRequestWithContext(ctx, method, r.proxy.url()+"/files/data", nil)
	must(t, err)
	resp, err := r.client.Do(req)
	must(t, err)
	if resp.StatusCode != http.StatusOK || resp.ProtoMajor != r.proto {
		resp.Body.Close()
		t.Fatalf("%s: status %d over %s", method, resp.StatusCode, resp.Proto)
	}
	return resp
}

// publish replaces nginx's file in one step, as a careful deploy does.
func (p *proxy) publish(t *testing.T, content []byte, modified time.Time) {
	folder := filepath.Join(p.dir, "files")
	next := filepath.Join(folder, "next")
	must(t, os.MkdirAll(folder, 0o700))
	must(t, os.WriteFile(next, content, 0o600))
	for _, path := range []string{p.dir, folder, next} {
		must(t, os.Chmod(path, 0o755)) // workers that root started run as another user
	}
	must(t, os.Chtimes(next, modified, modified))
	must(t, os.Rename(next, filepath.Join(folder, "data")))
}

// restart drops every connection, and starts again with other settings.
func (p *proxy) restart(change func(*settings)) {
	p.stop()
	change(&p.settings)
	p.writeConfig()
	p.start()
}
