package fetch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/output"
	"github.com/rebound/rebound/cmd/rebound/internal/sender"
)

// noteAttempt keeps what -w says of a hop's last attempt.
func (t *transfer) noteAttempt() {
	record := t.sender.TakeRecord()
	if record == nil {
		return
	}
	r := &t.result
	t.began, r.Facts = record.Start, record.Facts()
	r.HeadsSent += int64(r.HeadSize)
	if r.Remote != nil && !r.Reused {
		r.Connects++
	}
}

// noteAnswer keeps what -i, -D, -J and -w need of a hop's response.
func (t *transfer) noteAnswer(resp *http.Response) error {
	// A copy, since trailers land on resp while it is read.
	t.result.Response = new(http.Response)
	*t.result.Response = *resp
	t.result.Response.Trailer = resp.Trailer.Clone()
	t.offered = cmp.Or(t.offered, serverName(resp))

	lines := sender.Head(resp)
	if t.dst.IsTerminal() && t.showsHeads() || t.heads != nil && t.heads.IsTerminal() {
		for i, line := range lines {
			lines[i] = console.Printable(line)
		}
	}
	head := strings.Join(lines, "\r\n") + "\r\n\r\n"
	t.result.HeadsReceived += int64(len(head))
	if t.showsHeads() || t.heads != nil {
		if _, err := io.WriteString(&t.received, head); err != nil {
			return localError{exit.CurlWrite.Mark(fmt.Errorf("the answer's headers: %w", err))}
		}
	}
	return nil
}

func (t *transfer) writeHeads(ctx context.Context, dst *output.Destination) error {
	return dst.Receive(ctx, t.received.Reader())
}

// dumpHeads writes the file of -D, once. It does so even if no answer came:
// the headers of an earlier run would mislead.
func (t *transfer) dumpHeads(ctx context.Context) error {
	if t.heads == nil || t.dumped {
		return nil
	}
	t.dumped = true
	if err := t.writeHeads(ctx, t.heads); err != nil {
		return err
	}
	return t.heads.Commit()
}

// report writes what is due however the last transfer ended: headers, and -w.
func (f *fetch) report(ctx context.Context, failure error) error {
	t := f.last
	err := t.dumpHeads(ctx)
	if f.showsHeads() && f.dst.Live() && !f.dst.HandedOut() {
		err = cmp.Or(err, t.writeHeads(ctx, f.dst))
	}
	if f.format == nil {
		return err
	}
	r := t.result
	r.URL, r.Filename, r.Err = f.typedURL, f.filename, cmp.Or(failure, err)
	if f.curl {
		r.Err = exit.AsCurl(r.Err)
	}
	r.Retries, r.Uploaded, r.Downloaded = int(f.retried.Load()), t.uploaded.Load(), t.downloaded.Load()
	return cmp.Or(err, exit.UnlessEnded(ctx, func() error { return f.format.Print(&r) }))
}
