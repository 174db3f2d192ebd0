package whole

import (
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A resource is what one call's successful answers hold. It has many versions.
type resource struct {
	style    style
	size     int
	common   int  // so many bytes are the same in all versions
	grows    bool // each version is longer than the last
	regional bool // each endpoint has other bytes, under the same ETags
	from     int  // where the caller's own Range starts
}

// A style is how a resource is served, and so how it can be resumed.
type style string

const (
	ranged       style = "a strong ETag and ranges"
	deaf         style = "a strong ETag, and ranges that ignore If-Range"
	rangeless    style = "a strong ETag, and no ranges"
	weak         style = "a weak ETag"
	lengthOnly   style = "only a length"
	streamed     style = "no length"
	gzippedOnFly style = "gzip"
)

func drawResource(d dice, method string) resource {
	if method != http.MethodGet {
		return resource{style: pick(d, lengthOnly, streamed), size: pick(d, 0, 50, 6<<10)}
	}
	r := resource{
		style: pick(d, ranged, ranged, ranged, deaf, deaf, rangeless, weak, lengthOnly, lengthOnly, streamed, streamed, gzippedOnFly),
		size:  100 + d.IntN(pick(d, 1<<10, 20<<10, 100<<10)), grows: d.oneIn(4), regional: d.oneIn(3),
	}
	if d.oneIn(3) {
		r.common = d.IntN(r.size)
	}
	if r.style == ranged && d.oneIn(4) {
		r.from = d.IntN(r.size)
	}
	return r
}

// at returns a version's bytes at an endpoint, and its ETag if it has one.
func (r resource) at(version, endpoint int) (content, etag string) {
	size, variant := r.size, 1+3*version
	if r.grows {
		size += version
	}
	if r.regional {
		variant += endpoint
	}
	switch r.style {
	case ranged, deaf, rangeless, gzippedOnFly:
		etag = fmt.Sprintf(`"%d"`, version)
	case weak:
		etag = fmt.Sprintf(`W/"%d"`, version)
	}
	return noise(0, r.common) + noise(variant, size-r.common), etag
}

func (r resource) serve(w http.ResponseWriter, req *http.Request, content, etag string) {
	if w.Header().Set("Content-Type", "application/octet-stream"); etag != "" {
		w.Header().Set("ETag", etag)
	}
	switch r.style {
	case deaf:
		req.Header.Del("If-Range")
		fallthrough
	case ranged:
		http.ServeContent(w, req, "", time.Time{}, strings.NewReader(content))
	case gzippedOnFly:
		w.Header().Set("Content-Encoding", "gzip")
		packer, _ := gzip.NewWriterLevel(w, gzip.NoCompression)
		_, _ = io.WriteString(packer, content)
		_ = packer.Close()
	case streamed:
		_ = http.NewResponseController(w).Flush()
		_, _ = io.WriteString(w, content)
	default:
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = io.WriteString(w, content)
	}
}

// noise returns n bytes that differ from those of other variants throughout.
func noise(variant, n int) string { return allNoise()[variant:][:n] }

var allNoise = sync.OnceValue(func() string {
	b := make([]byte, 128<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return string(b)
})
