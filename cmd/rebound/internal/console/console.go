// Package console writes what the command tells a person on standard error.
package console

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

// BarDelay keeps the progress bar from flashing up for a short transfer.
const BarDelay = time.Second

// notablePause is the shortest that could be taken for a hang.
const notablePause = 10 * time.Second

// A Console is standard error: lines of text, with a progress bar below them.
type Console struct {
	Silent    bool // -s
	ShowError bool // -S
	NoMeter   bool // --no-progress-meter

	mu  sync.Mutex
	bar *progressbar.ProgressBar
}

// Retrying is the one line that each retry prints.
func (c *Console) Retrying(e rebound.Event, cause string) {
	verb := "retrying"
	if e.Resuming {
		verb = "resuming"
	}
	c.Note(fmt.Sprintf("attempt %d failed: %s; %s in %v", e.Attempt, cause, verb, Rounded(e.Wait)))
}

// Changed tells of a change that affects all requests.
func (c *Console) Changed(change rebound.Change) {
	where := change.Host
	if change.Addr != "" {
		where += " at " + change.Addr
	}
	switch change.Kind {
	case rebound.ChangeDown:
		c.Note(where + " is down")
	case rebound.ChangeUp:
		c.Note(fmt.Sprintf("%s is up again after %v", where, Rounded(change.For)))
	case rebound.ChangePaused:
		if change.For >= notablePause {
			c.Note(fmt.Sprintf("%s asks for a pause of %v", where, change.For.Round(time.Second)))
		}
	case rebound.ChangeLimit: // a batch's bar shows its pace
	}
}

// Note prints a line, unless -s was given.
func (c *Console) Note(text string) {
	if !c.Silent {
		c.line(text)
	}
}

// Fail prints the error that ends the run.
func (c *Console) Fail(err error) {
	var f *exit.Failure
	switch {
	case errors.As(err, &f) && f.Usage:
		c.line(f.Text + " (see --help)")
	case err.Error() != "" && (!c.Silent || c.ShowError):
		c.line(err.Error())
	}
}

func (c *Console) line(text string) { c.Print("rebound: " + text) }

// Print prints a line with no prefix, even under -s.
func (c *Console) Print(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clearBar()
	fmt.Fprintln(os.Stderr, Printable(text))
}

func (c *Console) clearBar() {
	if c.bar != nil {
		_ = c.bar.Clear()
	}
}

// Meter begins a transfer of total bytes, or -1 if that is unknown, and ends
// the one before. It returns the function that takes the transfer's position.
func (c *Console) Meter(label string, total int64) func(position int64) {
	c.EndMeter()
	if !c.ShowsMeter() {
		return func(int64) {}
	}
	bar := progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(label),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionFullWidth(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // no goroutine that draws over our lines
		progressbar.OptionClearOnFinish(),
	)
	bar.StartWithoutRender()
	due, reached := time.Now().Add(BarDelay), int64(0)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bar = bar
	return func(position int64) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if position < reached { // an upload starts over
			bar.Reset()
			bar.StartWithoutRender()
			due = time.Now().Add(BarDelay)
		}
		if reached = position; c.bar == bar && time.Now().After(due) {
			_ = bar.Set64(position)
		}
	}
}

// ShowsMeter reports whether a progress bar is wanted.
func (c *Console) ShowsMeter() bool { return !c.Silent && !c.NoMeter && IsTerminal(os.Stderr) }

// EndMeter removes the progress bar.
func (c *Console) EndMeter() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clearBar()
	c.bar = nil
}

// IsTerminal reports whether f is one.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
