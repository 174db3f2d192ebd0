package resume

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// ErrMismatch is matched by the error for an answer that must not be joined to
// what was delivered. No later answer should be either.
var ErrMismatch = errors.New("rebound: cannot resume the response body")

func mismatch(problem string) error { return fmt.Errorf("%w: %s", ErrMismatch, problem) }

var (
	errChanged = mismatch("the resource changed")
	errLength  = mismatch("the length changed")
	errContent = mismatch("the content changed")
)

// join checks the answer to the latest Request, whose body is read from body.
// If it returns nil, body stands at the first byte not yet delivered.
func (t *Tracker) join(resp *http.Response, body io.Reader) error {
	var next version
	next.read(resp)
	t.joined = t.delivered
	switch {
	case t.ranged && next.status == http.StatusPartialContent:
		return t.joinRange(&next)
	case t.ranged && next.status != t.first.status:
		return t.GiveUpRanges("status " + strconv.Itoa(resp.StatusCode))
	case t.ranged && t.first.comparable(&next) && t.first.changed(&next):
		return errChanged
	case t.ranged && (next.length < 0 || next.length != t.length || next.partial):
		// Some servers send the range under status 200. Only its length can
		// show that this is the whole.
		return t.GiveUpRanges("a 200 that may be only a part")
	case next.status != t.first.status:
		return mismatch("the new request got status " + strconv.Itoa(resp.StatusCode))
	}
	return t.joinWhole(&next, body)
}

// GiveUpRanges returns a break like any other, after which the body is fetched
// anew, without our Range.
func (t *Tracker) GiveUpRanges(answer string) error {
	t.noRanges = true
	return fmt.Errorf("%w: asking for the rest got %s", io.ErrUnexpectedEOF, answer)
}

// joinRange checks everything itself, since servers ignore If-Range.
func (t *Tracker) joinRange(next *version) error {
	start, total := t.first.part.first, t.first.part.total
	if t.first.status == http.StatusOK {
		total = t.length
	}
	part := next.part
	// After If-Range a server may leave out what the client already knows. The
	// total then shows that it did not send the unencoded bytes instead.
	encodingLeftOut := next.encoding == "" && total >= 0 && part.total == total
	switch {
	case !t.first.comparable(next):
		return t.GiveUpRanges("a range without a validator")
	case t.first.changed(next):
		return errChanged
	case next.length < 0:
		return t.GiveUpRanges("a Content-Range that is invalid, or disagrees with its length")
	case next.decoded || !t.first.sameEncoding(next) && !encodingLeftOut:
		return t.GiveUpRanges("a range in another encoding")
	case part.first != start+t.delivered:
		return t.GiveUpRanges("a range at the wrong offset")
	case total >= 0 && part.total >= 0 && part.total != total:
		return errLength
	case t.length >= 0 && part.last-start >= t.length:
		return t.GiveUpRanges("a range past the end")
	case t.length < 0 && part.total < 0:
		return t.GiveUpRanges("a range without a total") // a short one would pass for the end
	}
	if t.length < 0 {
		t.length = part.total
	}
	t.end = t.delivered + next.length
	return nil
}

// joinWhole skips the delivered bytes of an answer that starts over.
func (t *Tracker) joinWhole(next *version, body io.Reader) error {
	switch {
	case t.first.changed(next):
		return errChanged
	case !t.first.sameEncoding(next):
		return mismatch("the encoding changed")
	case next.part != t.first.part, t.length >= 0 && next.length >= 0 && next.length != t.length,
		t.first.length >= 0 && next.length < 0 && t.first.validator() == "":
		return errLength
	}
	n, err := t.skip(body)
	t.refetched += n
	switch {
	case err == io.EOF:
		return mismatch("the resource became shorter")
	case err != nil:
		return err
	}
	t.length = max(t.length, next.length)
	t.end = t.length
	t.noRanges = t.noRanges || next.validator() == "" // the bytes from here on are next's
	return nil
}

func (t *Tracker) skip(body io.Reader) (int64, error) {
	if t.digest == nil {
		return io.CopyN(io.Discard, body, t.delivered)
	}
	return t.digest.skip(body)
}
