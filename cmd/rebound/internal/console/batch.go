package console

import (
	"fmt"
	"os"
	"regexp"
	"sync"

	"github.com/schollz/progressbar/v3"
)

// Counter begins a bar of items, and returns the function that draws it. A
// total of -1 is not known.
func (c *Console) Counter() func(label string, done, total int) {
	var bar *progressbar.ProgressBar
	return func(label string, done, total int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if bar == nil {
			bar = progressbar.NewOptions(total,
				progressbar.OptionSetWriter(os.Stderr),
				progressbar.OptionShowCount(),
				progressbar.OptionShowIts(),
				progressbar.OptionSetItsString("items"),
				progressbar.OptionFullWidth(),
				progressbar.OptionSetSpinnerChangeInterval(0),
				progressbar.OptionClearOnFinish(),
			)
			c.bar = bar
		}
		bar.Describe(label)
		if total >= 0 {
			bar.ChangeMax(total)
		}
		_ = bar.Set(done)
	}
}

// otherControls are those that JSON lets stand, and that a terminal obeys.
var otherControls = regexp.MustCompile(`[\x7f-\x9f]`)

var resultsOnScreen = sync.OnceValue(func() bool { return IsTerminal(os.Stdout) })

// Result writes a line of JSON to standard output, in one piece.
func (c *Console) Result(line []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if resultsOnScreen() {
		c.clearBar()
		defer c.redrawBar()
		line = otherControls.ReplaceAllFunc(line, func(control []byte) []byte { return fmt.Appendf(nil, `\u%04x`, control[len(control)-1]) })
	}
	_, err := os.Stdout.Write(line)
	return err
}

func (c *Console) redrawBar() {
	if c.bar != nil {
		_ = c.bar.Add(0)
	}
}
