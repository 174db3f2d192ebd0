package fetch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/output"
	"github.com/rebound/rebound/cmd/rebound/internal/urls"
	"github.com/rebound/rebound/internal/resume"
)

// overlap is how much of a part's end is fetched again and compared. That shows
// most files that changed and kept their validator, and it leaves something to
// ask for when the part is complete.
const overlap = 1 << 10

// claimInterval is how often a run looks whether another has let go of the part.
const claimInterval = 50 * time.Millisecond

// errAskAgain ends a transfer that is to be followed by another at once, at no
// cost in attempts. Either the part has grown, or it is no longer asked about.
var errAskAgain = errors.New("the download has to be asked for again")

// A continuation is a request for the rest of the part of -C -.
type continuation struct {
	*resume.Rest
	held   *io.SectionReader
	from   int64 // the first byte that was asked for
	joined bool
}

// claimPart makes the download one that a later run can go on with, if it can be.
// It waits for a run that has the part: even one that was killed keeps its lock
// until its last sync has ended.
func (f *fetch) claimPart(ctx context.Context) (err error) {
	if !f.continues || f.verb() != http.MethodGet || f.showsHeads() || f.namedByServer() {
		return nil
	}
	f.part, err = f.dst.Claim()
	if errors.Is(err, output.ErrBusy) {
		f.out.Note(fmt.Sprintf("-C -: %v; waiting for it to end", err))
	}
	for errors.Is(err, output.ErrBusy) {
		if sleep(ctx, claimInterval); ctx.Err() != nil {
			return fmt.Errorf("%w: %w", err, context.Cause(ctx))
		}
		f.part, err = f.dst.Claim()
	}
	switch held, _ := f.part.Held(); {
	case held != nil:
		f.out.Note(fmt.Sprintf("-C -: an earlier run kept %d bytes", held.Size()))
	case err != nil && f.dst.Begin() == nil: // else begin tells what is wrong with the directory
		f.out.Note(fmt.Sprintf("-C -: %v; this run starts anew, and keeps no part", err))
	}
	return nil
}

// choosers are the headers that choose among the bodies at one URL. Credentials
// are not among them, since a token may be renewed between runs.
var choosers = []string{"Accept", "Accept-Encoding", "Accept-Language", "Range"}

// resource returns a hash of what req asks for, as a hop from source. A validator
// means nothing at another URL. Only a redirect's query may differ, as a signed
// link's does each time. The hash is stored, so a change to it voids all parts.
func resource(source hop, req *http.Request) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%s\n%s://%s%s\n%s\n", urls.Text(source.origin), req.URL.Scheme, req.URL.Host, urls.Path(req.URL), req.Host)
	for _, name := range choosers {
		fmt.Fprintln(sum, strings.Join(req.Header[name], ","))
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// askForRest returns the request to send in req's place.
func (t *transfer) askForRest(req *http.Request) *http.Request {
	if t.rest = nil; t.part == nil {
		return req
	}
	t.resource = resource(t.hop, req)
	held, label := t.part.Held()
	if held == nil || label.Resource != t.resource || t.refuted {
		return req
	}
	from := max(held.Size()-overlap, 0)
	rest := resume.Head{Status: label.Status, Length: label.Length, Header: label.Header}.From(from)
	req, ok := rest.Request(req)
	if ok {
		t.rest = &continuation{Rest: rest, held: held, from: from}
	}
	return req
}

// rejoin reads resp up to the end of the part, if it continues that. A failure
// that might pass is left to be reported, since it says nothing of the part.
func (t *transfer) rejoin(ctx context.Context, resp *http.Response) error {
	c := t.rest
	if c == nil || t.stopped.Load() != nil || resp.StatusCode == http.StatusInternalServerError {
		return nil
	}
	if !c.Join(resp) {
		return t.refute()
	}
	if end, length := c.Extent(); end < c.held.Size() || end == c.held.Size() && end < length {
		return t.refute() // it brings nothing new
	}
	ours, theirs := make([]byte, c.held.Size()-c.from), make([]byte, c.held.Size()-c.from)
	if _, err := io.ReadFull(resp.Body, theirs); err != nil {
		return t.brokeOff(ctx, err)
	}
	if _, err := c.held.ReadAt(ours, c.from); err != nil || !bytes.Equal(ours, theirs) {
		return t.refute()
	}
	c.joined = true
	return nil
}

// refute has the whole body asked for. The part stays until that comes. Even a
// 200 is not used as it is, since some servers send a range under that status.
func (t *transfer) refute() error {
	t.refuted = true
	return errAskAgain
}

// resumedAt returns how many bytes of the body came before this transfer.
func (t *transfer) resumedAt() int64 {
	if t.rest == nil || !t.rest.joined {
		return 0
	}
	return t.rest.held.Size()
}

// beginFile starts the destination, unless resp continues the part.
func (t *transfer) beginFile(resp *http.Response) error {
	if t.resumedAt() > 0 {
		return nil
	}
	if t.holdsPart() {
		t.out.Note("-C -: the server's answer does not continue the kept part; starting anew")
	}
	if err := t.dst.Begin(); err != nil {
		return exit.CurlWrite.Mark(err)
	}
	// A range counts packed bytes, and the file holds them unpacked.
	unpacks := t.compressed && resp.Header.Get("Content-Encoding") != ""
	head, ok := resume.HeadOf(resp)
	if t.refuted = false; t.part == nil || !ok || unpacks {
		return nil
	}
	return t.part.Keep(output.Label{Resource: t.resource, Status: head.Status, Length: head.Length, Header: head.Header})
}

// finishPart follows the download of an answer that continued the part.
func (t *transfer) finishPart(sum io.Writer) error {
	held, _ := t.part.Held()
	switch end, length := t.rest.Extent(); {
	case held == nil || held.Size() != end:
		return t.refute()
	case end < length:
		return errAskAgain
	case t.sum != nil: // only now, or a short run could spend all of its time on it
		if _, err := io.Copy(sum, held); err != nil {
			return localError{fmt.Errorf("--sha256: %w", err)}
		}
	}
	return nil
}

func (f *fetch) holdsPart() bool {
	held, _ := f.part.Held()
	return held != nil
}

// withPartNote adds to the run's failure what -C - has kept.
func (f *fetch) withPartNote(err error) error {
	switch held, _ := f.part.Held(); {
	case err == nil:
		return nil
	case held != nil:
		return fmt.Errorf("%w; -C - keeps %d bytes for the next run", err, held.Size())
	case f.continues && f.last.broke:
		return fmt.Errorf("%w; -C - keeps nothing, since this download cannot be continued", err)
	}
	return err
}
