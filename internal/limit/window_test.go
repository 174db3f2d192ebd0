package limit

import (
	"testing"
	"time"
)

func TestWindowIsAsLargeAsTheLast(t *testing.T) {
	for lasted, want := range map[time.Duration]serial{time.Second: 130 + 100, time.Hour: 0} {
		var w window
		w.send(epoch, flow{})
		for n := range serial(30) {
			w.refuse(at(lasted), 101+n, time.Minute)
		}
		w.closed = true
		w.send(at(lasted+time.Minute), flow{sent: 130})
		equal(t, "edge", w.edge, want) // an hour may have held many windows
	}
}
