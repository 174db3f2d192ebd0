package replicas

import (
	"fmt"
	"testing"
	"time"
)

// A comparison means nothing unless each contender does what it is there for.
func TestContendersAreWiredToWork(t *testing.T) {
	wants := map[string]struct{ reaches, attempts int }{
		"rebound":          {1, 5},
		"rebound, Balance": {5, 5},
		"net/http":         {1, 1},
		"go-retryablehttp": {1, 5},
		"haproxy":          {5, 0}, // it stops at replicas that it has marked down
	}
	ample := limits{call: 30 * time.Second, attempt: 10 * time.Second, firstWait: time.Millisecond}
	for _, who := range contenders {
		for _, proto := range []int{1, 2} {
			t.Run(fmt.Sprintf("%s/HTTP%d", who.name, proto), func(t *testing.T) {
				t.Parallel()
				want := wants[who.name]
				c := who.start(t, proto, ample)
				calls, reached := 0, 0
				for ; calls < 10 || reached < want.reaches && calls < 2000; calls++ {
					if !c.get() {
						t.Fatal("a call to healthy replicas failed")
					}
					_, reached = c.requests()
				}
				if total, _ := c.requests(); total != calls || reached != want.reaches {
					t.Errorf("%d calls made %d requests to %d replicas, want one each to %d", calls, total, reached, want.reaches)
				}

				sick := c.sickenBusiest(answers503)
				if got := sick.proto.Load(); got != int64(proto) {
					t.Errorf("it spoke HTTP/%d", got)
				}
				for calls := 0; sick.requests.Load() == 0; calls++ {
					if calls == 2000 {
						t.Fatal("no call met the sick replica")
					}
					ok := c.get()
					if escapes := who.name != "net/http" && who.name != "go-retryablehttp"; ok != escapes {
						t.Fatalf("success with one replica sick: got %v, want %v", ok, escapes)
					}
				}

				c = who.start(t, proto, ample)
				for _, r := range c.replicas {
					r.fault.Store(answers503)
				}
				ok := c.get()
				if total, _ := c.requests(); ok || want.attempts > 0 && total != want.attempts {
					t.Errorf("with all sick: success %v after %d requests, want a failure after %d", ok, total, want.attempts)
				}
			})
		}
	}
}
