// Package batch is `rebound batch`: a fetch for each item of a list, all under
// one Limiter.
package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/fetch"
	"github.com/rebound/rebound/cmd/rebound/internal/input"
	"github.com/rebound/rebound/cmd/rebound/internal/journal"
	"github.com/rebound/rebound/cmd/rebound/internal/output"
)

var errSentBefore = exit.Failf(exit.MaybeApplied, "an earlier run sent this write, which may have been applied, so it is not sent again"+
	" (if repeating it is safe, add --idempotent)")

// A batch is one run of the command.
type batch struct {
	*options
	out     *console.Console
	client  *fetch.Client
	journal *journal.Journal // nil without --journal

	starting context.Context // ends when no more items may start
	stop     context.CancelCauseFunc
	sending  context.Context // ends when those under way are to be cut short

	mu    sync.Mutex
	tally tally
}

// Run sends the items of the list that args name.
func Run(signals *exit.Signals, out *console.Console, args []string) error {
	o, err := parseOptions(out, args)
	if err != nil {
		return err
	}
	b := &batch{options: o, out: out}
	var list *os.File
	if err := exit.UnlessEnded(signals, func() (err error) { list, err = b.open(); return err }); err != nil {
		return err
	}
	b.starting, b.stop = context.WithCancelCause(signals)
	defer b.stop(nil)
	b.sending = signals.Second()
	explain := sync.OnceFunc(func() { out.Note("waiting for the items under way; a second Ctrl-C cuts them short") })
	unexplained := context.AfterFunc(signals, explain)

	began, endProgress := time.Now(), showProgress(out, list, b.counted)
	err = b.sendAll(newList(b.listName(), list))
	endProgress()
	if !unexplained() {
		explain() // so that the summary comes last
	}
	if b.journal != nil {
		err = cmp.Or(err, b.journal.Close())
	}
	return b.conclude(err, time.Since(began))
}

// open finds all that can be wrong locally, before anything is sent.
func (b *batch) open() (*os.File, error) {
	list, err := input.Open("the list", b.list)
	if err != nil {
		return nil, err
	}
	if b.client, err = fetch.NewClient(&b.Shared, &rebound.Limiter{Rate: b.rate}, b.parallel); err != nil {
		return nil, err
	}
	if b.options.journal != "" {
		if b.journal, err = journal.Open(b.options.journal); err != nil {
			return nil, exit.Usagef("%v", err)
		}
	}
	return list, nil
}

func (b *batch) listName() string {
	if b.list == "-" {
		return "stdin"
	}
	return b.list
}

// sendAll returns why it stopped before the end of the list, if it did.
func (b *batch) sendAll(l *list) error {
	// Reading has its own goroutine, since it can block on a pipe for good.
	items := make(chan *item)
	go func() {
		defer close(items)
		for line := range l.lines() {
			items <- parseItem(line)
		}
	}()
	var running sync.WaitGroup
	slots := make(chan struct{}, b.parallel)
	for b.starting.Err() == nil {
		select {
		case <-b.starting.Done():
		case it, more := <-items:
			if !more {
				running.Wait()
				return cmp.Or(context.Cause(b.starting), l.err)
			}
			if entry, due := b.lookUp(it); due {
				slots <- struct{}{}
				running.Go(func() {
					defer func() { <-slots }()
					b.send(it, entry)
				})
			}
		}
	}
	running.Wait()
	return context.Cause(b.starting)
}

// lookUp reports whether an item is to be sent, and deals with it if not.
func (b *batch) lookUp(it *item) (entry *journal.Entry, due bool) {
	if it.err != nil {
		b.report(it, fetch.Outcome{Err: it.err})
		return nil, false
	}
	if b.journal != nil {
		entry = b.journal.Next(it.content())
	}
	switch state := entry.State(); {
	case state == journal.Done:
		b.mu.Lock()
		defer b.mu.Unlock()
		b.tally.skipped++
	case state == journal.Sent && !b.Idempotent():
		b.report(it, fetch.Outcome{Err: errSentBefore})
	default:
		return entry, true
	}
	return nil, false
}

// send sees one item through. If the batch stops before it has left, it gets no
// result, like those that were never read.
func (b *batch) send(it *item, entry *journal.Entry) {
	ctx, cancel := context.WithCancel(b.sending)
	defer cancel()
	keep := sync.OnceValue(context.AfterFunc(b.starting, cancel))
	defer keep()
	unknown := entry.State() == journal.Sent // from an earlier run, which no failure of this one clears up

	it.OnSend = func(plainWrite bool) error {
		switch {
		case !keep():
			return context.Canceled
		case plainWrite:
			return b.note(entry, journal.Sent)
		}
		return nil
	}
	it.OnTurnedDown = func() { _ = b.note(entry, journal.Todo) }
	o := b.client.Do(ctx, it.Request)
	if o.Err != nil && exit.Code(o.Err) != exit.MaybeApplied && !unknown {
		it.OnTurnedDown()
	}
	if o.Attempts == 0 && b.starting.Err() != nil {
		return
	}
	// Its result goes first. A kill between the two then costs a second report, and not the only one.
	if b.report(it, o) && o.Err == nil {
		_ = b.note(entry, journal.Done)
	}
}

// note stops the batch if the journal fails.
func (b *batch) note(entry *journal.Entry, state journal.State) error {
	err := entry.Note(state)
	if err != nil {
		b.stop(err)
	}
	return err
}

// report prints an item's result, and stops the batch if it cannot.
func (b *batch) report(it *item, o fetch.Outcome) (printed bool) {
	line := resultLine(it, o)
	b.mu.Lock()
	b.tally.add(o.Err)
	b.mu.Unlock()
	err := output.WriteFailure(b.out.Result(line))
	if err != nil {
		b.stop(err)
	}
	return err == nil
}

func (b *batch) counted() tally {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.tally
}

// conclude prints the summary, or returns it as the run's failure. stopped says
// why items were left unsent, and may be nil.
func (b *batch) conclude(stopped error, took time.Duration) error {
	summary := fmt.Sprintf("%v, in %v", &b.tally, console.Rounded(took))
	var own *exit.Failure
	switch code := b.tally.code(); {
	case errors.As(stopped, &own): // a list that is no text, or a reader that has had enough
		return stopped
	case stopped != nil:
		return exit.Failf(cmp.Or(code, exit.Permanent), "%v; %s; no others were sent", stopped, summary)
	case code != 0:
		return exit.Failf(code, "%s", summary)
	}
	b.out.Note(summary)
	return nil
}
