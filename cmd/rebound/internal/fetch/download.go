package fetch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/output"
	"github.com/rebound/rebound/internal/resume"
)

// deliver writes the answer to the destination.
func (t *transfer) deliver(ctx context.Context, resp *http.Response) error {
	t.out.EndMeter()
	if resp.StatusCode == http.StatusNotModified && !t.showsHeads() {
		_ = t.part.Drop()
		return t.checkKeptFile() // the old file is the one that is still good
	}
	if err := t.open(ctx, resp); err != nil {
		return localError{err}
	}
	sum := sha256.New()
	if !t.head { // which -X can turn into a request with an answer
		if err := t.download(ctx, resp, sum); err != nil {
			return err
		}
	}
	if err := t.checkSum(sum); err != nil {
		if _ = t.part.Drop(); t.resumedAt() > 0 {
			t.out.Note(fmt.Sprintf("%v; starting anew, without the kept part", err))
			return errAskAgain
		}
		return err
	}
	if err := t.dst.Commit(); err != nil {
		return localError{err}
	}
	return nil
}

// open readies the destination for the body, and writes what comes before that.
func (t *transfer) open(ctx context.Context, resp *http.Response) error {
	if t.namedByServer() {
		var dst *output.Destination
		var path string
		offered := t.offered
		err := exit.UnlessEnded(ctx, func() (err error) {
			dst, path, err = t.namedDestination(offered)
			return err
		})
		switch {
		case err != nil:
			return err
		case t.heads != nil && t.heads.SameFile(dst):
			return exit.CurlWrite.Mark(fmt.Errorf("-J: %s is the file of -D", path))
		}
		t.dst.Abandon()
		t.dst, t.filename = dst, path
	}
	if err := t.beginFile(resp); err != nil {
		return err
	}
	if t.dst.Live() { // else the transfer may yet start over
		if err := t.dumpHeads(ctx); err != nil {
			return err
		}
	}
	if t.showsHeads() {
		return t.writeHeads(ctx, t.dst)
	}
	return nil
}

func (t *transfer) download(ctx context.Context, resp *http.Response, sum hash.Hash) error {
	raw := &meteredAnswer{Reader: resp.Body, position: &t.downloaded, report: func(int64) {}}
	resumed := t.resumedAt() > 0
	switch {
	case resumed:
		_, length := t.rest.Extent()
		raw.report = t.out.Meter("resuming", length-t.resumedAt())
	case !t.dst.IsTerminal():
		raw.report = t.out.Meter("receiving", resp.ContentLength)
	}
	var body io.Reader = raw
	if t.compressed { // above the resuming, which counts packed bytes
		body = unpacked(body, resp.Header)
	}
	if t.sum != nil && !resumed {
		body = io.TeeReader(body, sum)
	}
	began := time.Now()
	err := t.dst.Receive(ctx, body)
	t.limits.downloading += time.Since(began)

	var broken output.ReadError
	switch {
	case err == nil && resumed:
		return t.finishPart(sum)
	case err == nil:
		return nil
	case !errors.As(err, &broken):
		return localError{err}
	case errors.As(broken.Err, new(packingError)):
		return exit.CurlContentEncoding.Mark(broken.Err)
	}
	return t.brokeOff(ctx, broken.Err)
}

// brokeOff is the failure of a body. Even a resource that changed half-way can
// be had by starting over.
func (t *transfer) brokeOff(ctx context.Context, err error) error {
	t.broke = true
	if errors.Is(err, resume.ErrMismatch) { // the last bytes may already be wrong
		_ = t.part.Drop()
	}
	return fmt.Errorf("the answer broke off after %d bytes: %w", t.downloaded.Load(), t.transportFailure(ctx, exit.Temporary, err))
}

func (s *saving) checkSum(sum hash.Hash) error {
	if got := sum.Sum(nil); s.sum != nil && !bytes.Equal(got, s.sum) {
		return fmt.Errorf("the file's SHA-256 is %x, but --sha256 expects %x", got, s.sum)
	}
	return nil
}

// checkKeptFile holds --sha256 to its word when the server sends no new file.
func (t *transfer) checkKeptFile() error {
	if t.sum == nil {
		return nil
	}
	sum := sha256.New()
	file, err := os.Open(t.filename)
	if err == nil {
		defer file.Close()
		_, err = io.Copy(sum, file)
	}
	if err = cmp.Or(err, t.checkSum(sum)); err != nil {
		return fmt.Errorf("status 304 Not Modified, but the old file does not match: %w", err)
	}
	return nil
}

// A meteredAnswer is a response body that reports its progress, and whose
// errors can be told from those of writing it.
type meteredAnswer struct {
	io.Reader
	position *atomic.Int64
	report   func(position int64)
}

func (a *meteredAnswer) Read(p []byte) (int, error) {
	n, err := a.Reader.Read(p)
	a.report(a.position.Add(int64(n)))
	if err != nil && err != io.EOF {
		err = output.ReadError{Err: err}
	}
	return n, err
}
