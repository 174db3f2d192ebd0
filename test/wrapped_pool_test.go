package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rebound/rebound"
)

// A wrapper keeps GetBody, so it is for the Pool beneath to stop net/http's resends.
func TestPoolBeneathAWrapperSendsAPostOnce(t *testing.T) {
	for _, size := range []int{0, 5, 20 << 10} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			send := func(url string) (result, rebound.Event) {
				below, calls := &rebound.Pool{Base: h2Pool(t)}, 0
				defer below.CloseIdleConnections()
				defer func() { equal(t, "calls of Base", calls, 1) }()
				return outcome(step(func(req *http.Request) (*http.Response, error) {
					calls++
					equal(t, "the wrapper has GetBody", req.GetBody != nil, true)
					return below.RoundTrip(req)
				}), quick(), request(t.Context(), "POST", url, strings.NewReader(content(size, 1))))
			}

			for name, fault := range map[string]func(h2Conn, uint32){
				"PROTOCOL_ERROR":                         reset(0x1),
				"REFUSED_STREAM on a closing connection": refuseWhileClosing,
			} {
				url, sends := counting(t, 1000, fault)
				_, done := send(url)
				equal(t, "sends after "+name, sends.Load(), 1)
				equal(t, "MaybeApplied after "+name, done.MaybeApplied, true)
			}

			got, done := send(h2Faults(t, 2, goAway))
			got.want(t, 200)
			equal(t, "attempts, and MaybeApplied, after two GOAWAYs", fmt.Sprint(done.Attempt, done.MaybeApplied), "1 false")
		})
	}
}
