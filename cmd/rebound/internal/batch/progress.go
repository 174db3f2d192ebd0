package batch

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
)

// showProgress keeps a bar up to date, until end is called.
func showProgress(out *console.Console, list *os.File, counted func() tally) (end func()) {
	if !out.ShowsMeter() {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var shown sync.WaitGroup
	total := countItems(list)
	shown.Go(func() {
		show := out.Counter()
		defer out.EndMeter()
		for tick := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			t := counted()
			show(t.String(), t.ended(), max(total-t.skipped, -1))
		}
	})
	return func() { cancel(); shown.Wait() }
}

// countItems returns -1 for a list that can be read only once.
func countItems(list *os.File) (n int) {
	info, err := list.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return -1
	}
	start, _ := list.Seek(0, io.SeekCurrent)
	for range newList("", io.NewSectionReader(list, start, info.Size()-start)).lines() {
		n++
	}
	return n
}
