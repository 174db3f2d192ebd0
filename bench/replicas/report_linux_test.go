package replicas

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var report = flag.Bool("report", false, "measure and print the table, in about six minutes")

const (
	callEvery = 10 * time.Millisecond
	warmUp    = 2 * time.Second
	measured  = 30 * time.Second
)

// The wait is what rebound would choose for such a call.
var reportLimits = limits{call: 2 * time.Second, attempt: 500 * time.Millisecond, firstWait: 90 * time.Millisecond}

// load starts calls on schedule, however long earlier ones take. It returns the
// percentage that succeeded, and the 99th percentile of all.
func (c caller) load(d time.Duration) (success float64, p99 time.Duration) {
	took := make([]time.Duration, d/callEvery)
	var succeeded atomic.Int64
	var calls sync.WaitGroup
	start := time.Now()
	for i := range took {
		time.Sleep(time.Until(start.Add(time.Duration(i) * callEvery)))
		calls.Go(func() {
			began := time.Now()
			if c.get() {
				succeeded.Add(1)
			}
			took[i] = time.Since(began)
		})
	}
	calls.Wait()
	slices.Sort(took)
	return 100 * float64(succeeded.Load()) / float64(len(took)), took[(len(took)*99+99)/100-1]
}

func (c caller) measure(t *testing.T, f fault) string {
	if success, _ := c.load(warmUp); success < 100 {
		t.Errorf("only %.1f%% succeeded before the fault", success)
	}
	sick := c.sickenBusiest(f)
	success, p99 := c.load(measured)
	total, _ := c.requests()
	return fmt.Sprintf("%.2f%% · %d ms · %.1f%%", success, p99.Milliseconds(), 100*float64(sick.requests.Load())/float64(total))
}

func TestReport(t *testing.T) {
	if !*report {
		t.Skip("needs -report")
	}
	table := "| One replica | Protocol |"
	for _, who := range contenders {
		table += " " + who.name + " |"
	}
	table += "\n|---|---|" + strings.Repeat("---:|", len(contenders)) + "\n"
	for _, f := range []fault{healthy, answers500, answers503, slow, frozen} {
		for i, proto := range []string{"HTTP/1.1", "HTTP/2"} {
			t.Run(fmt.Sprintf("%s/HTTP%d", f, i+1), func(t *testing.T) {
				table += fmt.Sprintf("| %s | %s | %s |\n", f, proto, strings.Join(row(t, f, i+1), " | "))
			})
		}
	}
	fmt.Print(table)
}

// row runs all contenders at once, so that the machine's noise is the same for each.
func row(t *testing.T, f fault, proto int) []string {
	var callers []caller
	for _, who := range contenders {
		c := who.start(t, proto, reportLimits)
		for range 20 { // in turn, or a burst of handshakes would decide where the calls go
			c.get()
		}
		callers = append(callers, c)
	}
	cells := make([]string, len(callers))
	var running sync.WaitGroup
	for i, c := range callers {
		running.Go(func() { cells[i] = c.measure(t, f) })
	}
	running.Wait()
	return cells
}
