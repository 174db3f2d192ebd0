package resume

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// A version is what an answer's head says about its body. It is a copy, since
// the caller is free to edit the response that it was given.
type version struct {
	length               int64     // -1 if none was declared
	part                 byteRange // zero unless the status is 206
	etag, modified, date string
	encoding             string
	digests              string // as a list
	status               int32
	decoded              bool // net/http decompresses the body
	partial              bool // it has a Content-Range, whatever its status
}

// versionHeaders are all the headers that read looks at.
var versionHeaders = []string{"Etag", "Last-Modified", "Date", "Content-Encoding", "Content-Range", "Repr-Digest", "Digest", "X-Goog-Hash"}

func (v *version) read(resp *http.Response) {
	h := resp.Header
	v.status, v.length, v.decoded = int32(resp.StatusCode), -1, resp.Uncompressed
	v.etag, v.encoding = first(h["Etag"]), strings.Join(h["Content-Encoding"], ",")
	v.digests = strings.Join(slices.Concat(h["Repr-Digest"], h["Digest"], h["X-Goog-Hash"]), ",")
	v.partial = len(h["Content-Range"]) > 0
	if v.modified = first(h["Last-Modified"]); v.modified != "" {
		v.date = first(h["Date"])
	}
	if strings.EqualFold(v.encoding, "identity") {
		v.encoding = ""
	}
	if resp.StatusCode == http.StatusPartialContent {
		if part, ok := rangeOf(resp); ok {
			v.part, v.length = part, part.length()
		}
	} else if resp.ContentLength > 0 { // a mock leaves it zero, whatever its body
		v.length = resp.ContentLength
	}
}

// checksums returns the answer's checksums, by algorithm. They are of the whole
// body, even in an answer with a part of it.
func (v *version) checksums() map[string]string {
	sums := map[string]string{}
	for item := range strings.SplitSeq(v.digests, ",") {
		item, _, _ = strings.Cut(item, ";")
		if algorithm, sum, ok := strings.Cut(strings.TrimSpace(item), "="); ok {
			sums[strings.ToLower(algorithm)] = strings.Trim(sum, ":")
		}
	}
	return sums
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// validator returns what may be sent as If-Range (RFC 9110, section 13.1.5),
// or "": a strong ETag or, only if there is no ETag at all, a strong date.
func (v *version) validator() string {
	switch {
	case v.strongETag():
		return v.etag
	case v.etag == "" && v.strongDate():
		return v.modified
	}
	return ""
}

// strongETag does not take a server's word for it in the second of the last
// change. nginx makes its ETag of that time and the size, so a second change may
// keep it.
func (v *version) strongETag() bool {
	if len(v.etag) < 2 || v.etag[0] != '"' || v.etag[len(v.etag)-1] != '"' {
		return false
	}
	age, known := v.age()
	return !known || age >= time.Second
}

// strongDate reports whether the second of Last-Modified was over when the
// answer was made, so that any later change has to show in it.
func (v *version) strongDate() bool {
	age, known := v.age()
	return known && age >= time.Second
}

// age returns the time from Last-Modified to Date.
func (v *version) age() (age time.Duration, known bool) {
	if v.date == "" {
		return 0, false // and parsing it would allocate an error
	}
	modified, err := http.ParseTime(v.modified)
	if err != nil {
		return 0, false
	}
	date, err := http.ParseTime(v.date)
	return date.Sub(modified), err == nil
}

// encodedLive reports a body that ranges cannot continue, since they count
// encoded bytes. Those are not what was delivered if net/http decoded them, and
// are not stable if the server encodes on the fly.
func (v *version) encodedLive() bool { return v.decoded || v.encoding != "" && v.length < 0 }

// comparable reports whether next carries the kind of validator that v has.
func (v *version) comparable(next *version) bool {
	if v.etag != "" {
		return next.etag != ""
	}
	return next.modified != ""
}

// changed reports whether the validators tell next from v. A weak date does
// not count, because generated pages put the current time there.
func (v *version) changed(next *version) bool {
	if v.etag != "" && next.etag != v.etag {
		return true
	}
	sums := v.checksums()
	for algorithm, sum := range next.checksums() {
		if old, ok := sums[algorithm]; ok && old != sum {
			return true
		}
	}
	return !v.strongETag() && v.strongDate() && next.modified != v.modified
}

func (v *version) sameEncoding(next *version) bool {
	return v.decoded == next.decoded && strings.EqualFold(v.encoding, next.encoding)
}
