// Package fetch is `rebound [flags] URL` and `rebound curl`.
//
// A fetch tries its sources in turn: the URL, then each mirror. A transfer is
// one try at a source, from its first request to the end of the body. A hop is
// one request of a transfer, which package rebound retries and resumes.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/output"
	"github.com/rebound/rebound/cmd/rebound/internal/sender"
	"github.com/rebound/rebound/cmd/rebound/internal/spool"
	"github.com/rebound/rebound/cmd/rebound/internal/writeout"
	"github.com/rebound/rebound/internal/safety"
)

const (
	// minRestartWait keeps --schedule 0 from starting over without a pause.
	minRestartWait = 10 * time.Millisecond

	// reportTime is how long -D and -w may block once -m has run out.
	reportTime = time.Second
)

// A fetch is one run of the command.
type fetch struct {
	*options
	out       *console.Console
	sender    *sender.Sender
	transport *rebound.Transport
	limits    timeLimits
	sources   []hop
	store     spool.Spool // the request's body

	dst      *output.Destination
	filename string              // dst, as it was named
	heads    *output.Destination // for -D; nil without it
	dumped   bool                // heads has been written
	format   writeout.Format

	part    *output.Part // dst's, under -C -; else nil
	refuted bool         // the server did not continue it

	last    *transfer
	retried atomic.Int64
}

func newFetch(o *options, out *console.Console) *fetch {
	return &fetch{options: o, out: out, limits: timeLimits{retries: &o.retries}}
}

// Run sends the request that args describe.
func Run(signals context.Context, out *console.Console, args []string) error {
	o, err := parseOptions(out, args)
	if err != nil {
		return err
	}
	return newFetch(o, out).run(signals)
}

func (f *fetch) run(signals context.Context) error {
	ctx := signals
	if f.maxTime > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.maxTime, f.outOfTime())
		defer cancel()
	}
	defer f.store.Close()
	if err := exit.UnlessEnded(ctx, f.prepare); err != nil {
		return err
	}
	defer f.close()
	if err := f.claimPart(ctx); err != nil {
		return err
	}
	if err := f.begin(); err != nil {
		return exit.CurlWrite.Mark(err)
	}

	err := f.trySources(ctx)
	err = f.last.warned(f.withPartNote(err))
	f.out.EndMeter()
	if signals.Err() != nil {
		return err
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(signals, reportTime)
		defer cancel()
	}
	return cmp.Or(err, f.last.warned(f.report(ctx, err)))
}

// prepare finds all that can be wrong locally, before anything is sent.
func (f *fetch) prepare() error {
	given, err := f.headers.load()
	if err != nil {
		return err
	}
	// The bare Transport: http.Client follows redirects by other rules than
	// curl's, and puts URLs in its errors.
	f.transport = rebound.NewClient(f.policy).Transport.(*rebound.Transport)
	f.transport.DisableThrottle = true // one call is no crowd, and its flags say how often to try
	if f.sender, err = sender.New(f.transport.Base.(*http.Transport), &f.sending, given.spellings, f.out); err != nil {
		return err
	}
	for _, u := range append([]*url.URL{f.url}, f.mirrors...) {
		if err := f.sender.CheckProxy(u); err != nil {
			return exit.CurlResolveProxy.Mark(exit.Usagef("%v", err))
		}
	}
	f.transport.Base = timedBase{f.sender, f.attemptTime}
	if f.writeOut != nil {
		if f.format, err = writeout.Parse(*f.writeOut); err != nil {
			return err
		}
	}
	if f.dst, err = f.firstDestination(); err != nil {
		return err
	}
	if f.dump != "" {
		if f.heads, err = f.find("-D", f.dump); err != nil {
			return err
		}
		if f.heads.SameFile(f.dst) {
			return exit.Usagef("-D names the file of the answer; to have both in one, use -i")
		}
	}
	first, err := firstHop(f.options, given, &f.store)
	f.sources = []hop{first}
	for _, u := range f.mirrors {
		f.sources = append(f.sources, first.atMirror(u))
	}
	return err
}

// begin creates the temporary files. It is not part of prepare, which a signal
// leaves running, so that close finds them all.
func (f *fetch) begin() error {
	if f.part == nil { // which begins once it is known not to be continued
		if err := f.dst.Begin(); err != nil {
			return exit.Usagef("%s: %v", f.outputFlag(), err)
		}
	}
	if f.heads != nil {
		if err := f.heads.Begin(); err != nil {
			return exit.Usagef("-D: %v", err)
		}
	}
	return nil
}

func (f *fetch) close() {
	f.dst.Abandon()
	f.heads.Abandon()
	if f.last != nil {
		f.last.received.Close()
	}
}

// trySources goes on to the next mirror for as long as that can help.
func (f *fetch) trySources(ctx context.Context) error {
	var transient bool // some source may work later
	for i := 0; ; i++ {
		final := i == len(f.sources)-1
		err := f.trySource(ctx, f.sources[i], final)
		switch {
		case err == nil || errors.As(err, new(localError)):
			return err
		case final && transient:
			return exit.Failf(exit.Temporary, "%w", err)
		case final || !f.canStartOver(ctx) || f.limits.spent():
			return err
		}
		transient = transient || exit.Code(err) == exit.Temporary
		f.out.Note(fmt.Sprintf("%v; trying the mirror at %s", err, f.sources[i+1].target.Host))
	}
}

// trySource starts a new transfer if a download broke and the library could not
// resume it. That starts over, or goes on from the part of -C -.
func (f *fetch) trySource(ctx context.Context, first hop, final bool) error {
	for spent := 0; ; {
		t := f.newTransfer(first, final, spent)
		err := t.run(ctx)
		if errors.Is(err, errAskAgain) {
			continue
		}
		if !t.broke || t.stopped.Load() != nil || !safety.ReadOnly(first.verb) || !f.canStartOver(ctx) {
			return err
		}
		spent += t.attempts
		wait, more := f.policy.Delay(spent)
		e := rebound.Event{Attempt: spent, Elapsed: time.Since(f.limits.start), Reason: rebound.ReasonAttempts}
		if wait = max(wait, minRestartWait); more {
			e.Reason = f.limits.forbids(ctx, wait, f.policy.MaxAttempts != rebound.UnlimitedAttempts)
		}
		if e.Reason != "" {
			code, _ := exit.CurlCodeOf(err) // each break has one
			return code.Mark(f.limits.gaveUp(err.Error(), e))
		}
		f.retried.Add(1)
		next := "starting over"
		if f.holdsPart() {
			next = "resuming"
		}
		f.out.Note(fmt.Sprintf("attempt %d failed: %v; %s in %v", spent, err, next, console.Rounded(wait)))
		sleep(ctx, wait)
	}
}

func (f *fetch) canStartOver(ctx context.Context) bool {
	return ctx.Err() == nil && !f.dst.HandedOut() && !f.dumped
}

// A localError is a failure on this machine, which no other source would fix.
type localError struct{ error }

func (e localError) Unwrap() error { return e.error }
