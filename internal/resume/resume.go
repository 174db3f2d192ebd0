// Package resume knows how to ask for the rest of a response body, and whether
// an answer really continues it. It sends nothing itself.
package resume

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/rebound/rebound/internal/safety"
)

// maxRefetch bounds the cost of a server that yields a little more each time:
// once this many times the delivered bytes have been fetched again, new bytes
// stop counting as an advance.
const maxRefetch = 16

// Repeatable reports whether req is of a kind whose answer may be resumed.
func Repeatable(req *http.Request) bool {
	return (req.Method == http.MethodGet || req.Method == "") && !safety.HasBody(req)
}

// Possible reports whether resp's body is of a kind that can be resumed.
func Possible(resp *http.Response) bool {
	if safety.EventStream(resp.Header) {
		return false
	}
	if resp.StatusCode == http.StatusPartialContent {
		_, ok := rangeOf(resp) // a multipart answer has none
		return ok
	}
	return resp.StatusCode == http.StatusOK
}

// A Tracker follows one response body across the answers that carry it.
type Tracker struct {
	first     version
	length    int64 // of the whole body; -1 until it is known
	delivered int64
	digest    *digest // of the delivered bytes; nil while there are none, or if vouched
	*resumed          // nil until the body breaks
	trailers  bool    // the first answer declared some
	vouched   bool    // the ETag stands in for the digest
}

// resumed is what a Tracker knows of the answers after the first.
type resumed struct {
	joined    int64 // delivered, when the current answer took over
	end       int64 // where the current answer has to end; -1 if anywhere
	mark      int64 // delivered, when Advanced was last asked
	refetched int64
	ranged    bool // the latest request has our Range
	noRanges  bool // the server refuses ranges, or they cannot be used
}

// broke says that the body has broken. Until then only read may be called.
func (t *Tracker) broke() {
	if t.resumed == nil {
		t.resumed = &resumed{end: -1}
	}
}

// init starts following resp. At another server its validators mean nothing, so
// a mirrored body is always hashed.
func (t *Tracker) init(resp *http.Response, mirrored bool) {
	t.first.read(resp)
	t.length, t.trailers = t.first.length, len(resp.Trailer) > 0
	// A strong ETag is trusted for a range, so it may as well be for a refetch.
	t.vouched = !mirrored && t.first.etag != "" && strings.EqualFold(first(resp.Header["Accept-Ranges"]), "bytes") &&
		!t.first.encodedLive() && t.first.strongETag()
}

// read reads from the current answer's body. It returns io.EOF only at the end
// of the whole, as far as anything declared it.
func (t *Tracker) read(body io.Reader, p []byte) (int, error) {
	n, err := body.Read(p)
	if t.resumed != nil && t.end >= 0 && t.delivered+int64(n) > t.end {
		if t.ranged && t.delivered == t.joined {
			return 0, t.GiveUpRanges("an answer that is longer than it declared")
		}
		return 0, mismatch("the answer is longer than it declared") // so what it gave may be wrong
	}
	t.delivered += int64(n)
	// A body that arrives whole in one Read will never be fetched again.
	if n > 0 && !t.vouched && (t.digest != nil || !t.Complete()) {
		if t.digest == nil {
			t.digest = new(digest)
		}
		t.digest.write(p[:n])
	}
	if err == io.EOF && t.delivered < t.length {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// Complete reports whether every declared byte has been delivered, and no
// trailer was promised after them.
func (t *Tracker) Complete() bool { return t.delivered == t.length && !t.trailers }

// CanResume reports whether a break, or a stall, can be resumed.
func (t *Tracker) CanResume(stalled bool) bool {
	if t.length < 0 {
		return !stalled || t.canRange() // else it may just be a quiet stream
	}
	return t.delivered <= t.length && !t.Complete()
}

// Advanced reports whether the download got further since it was last asked,
// at a cost that is still in proportion.
func (t *Tracker) Advanced() bool {
	advanced := t.delivered > t.mark && t.refetched/maxRefetch <= t.delivered
	t.mark = t.delivered
	return advanced
}

func (t *Tracker) canRange() bool {
	return t.first.validator() != "" && !t.first.encodedLive() && !t.noRanges && t.delivered != t.length
}

// Ranged reports whether the latest Request has a Range of ours.
func (t *Tracker) Ranged() bool { return t.ranged }

// SentWhole says that the original request was sent in place of the latest Request.
func (t *Tracker) SentWhole() { t.ranged = false }

// Request returns the request for the rest of the body, given the original. It
// is for the server that gave the last bytes, and any other gets the original.
func (t *Tracker) Request(req *http.Request) *http.Request {
	if t.ranged = t.canRange() && !signsRange(req); !t.ranged {
		return req
	}
	spec := "bytes=" + strconv.FormatInt(t.first.part.first+t.delivered, 10) + "-"
	if t.first.status == http.StatusPartialContent {
		spec += strconv.FormatInt(t.first.part.last, 10)
	}
	ranged := req.Clone(req.Context())
	if ranged.Header == nil {
		ranged.Header = http.Header{}
	}
	ranged.Header.Set("Range", spec)
	ranged.Header.Set("If-Range", t.first.validator())
	return ranged
}

// signsRange reports a Range of the caller's that a signature seems to cover,
// as under AWS's and RFC 9421's schemes, so that changing it would get a 403.
// A wrong guess only costs fetching the range again.
func signsRange(req *http.Request) bool {
	signed := req.Header.Get("Authorization") + req.Header.Get("Signature-Input") + req.URL.RawQuery
	return req.Header.Get("Range") != "" && strings.Contains(signed, "range")
}
