package fetch

import (
	"context"
	"errors"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
	"github.com/rebound/rebound/cmd/rebound/internal/sender"
	"github.com/rebound/rebound/cmd/rebound/internal/writeout"
)

// RunCurl is Run with curl's defaults and exit codes.
func RunCurl(signals context.Context, out *console.Console, args []string) error {
	o := &options{curl: true, fail: failNever, sending: sender.Options{CurlVariables: true}}
	f := newFetch(o, out)
	err := o.parse(out, args)
	if errors.Is(err, flags.ErrAnswered) {
		return err
	}
	if err == nil {
		err = f.run(signals)
	}
	err = exit.AsCurl(err)
	switch {
	case f.last != nil:
		f.tellOfWrite(err)
	case signals.Err() != nil || exit.Code(err) == int(exit.CurlTimedOut): // prepare may still be running
	case exit.Code(err) != exit.Usage:
		f.reportUnsent(err)
	}
	return err
}

// tellOfWrite sees to it that stderr says when a write may have been applied.
// It overrules -s, since none of curl's exit codes can say so.
func (f *fetch) tellOfWrite(err error) {
	t := f.last
	stopped := t.stopped.Load()
	unsafe := stopped != nil && stopped.Reason == rebound.ReasonUnsafe
	switch {
	case err == nil && unsafe:
		f.out.Print("rebound: " + console.StatusText(t.result.Response) + "; " + checkFirst)
	case err != nil && (unsafe || t.sent.Load() || t.applied):
		f.out.ShowError = true
	}
}

// reportUnsent prints -w for a run that failed before its first request.
func (f *fetch) reportUnsent(failure error) {
	// Errors are dropped here, since failure is the one to tell of.
	if f.format == nil && f.writeOut != nil {
		f.format, _ = writeout.Parse(*f.writeOut)
	}
	_ = f.format.Print(&writeout.Result{URL: f.typedURL, Err: failure})
}
