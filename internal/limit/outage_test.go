package limit

import (
	"testing"
	"time"
)

// probe has new calls refused, each as soon as it may go, until the time is up.
func (o *outage) probe(from, to instant) (gaps []time.Duration) {
	o.refused(from, history{}, false)
	for now := from; now < to; now = now.add(gaps[len(gaps)-1]) {
		o.refused(now, history{}, false)
		gaps = append(gaps, until(o.next(0, time.Second), now))
	}
	return gaps
}

func TestProbesSlowDownUntilOneIsAccepted(t *testing.T) {
	var o outage
	gaps := o.probe(epoch, at(time.Hour))
	equal(t, "first gap", gaps[0], time.Second)
	equal(t, "last gap", gaps[len(gaps)-1], lastProbeGap)
	equal(t, "a suspect call's wait", until(o.next(o.rested(history{refusals: 2, refused: o.latest}), time.Second), o.latest), longestRest)
	o.accepted(at(time.Hour), 1)
	equal(t, "wait afterwards", until(o.next(at(2*time.Hour), time.Second), at(time.Hour)), 0)
}

func TestOneCallMakesAnOutageOnlyWhereOutagesRecur(t *testing.T) {
	var o outage
	now := epoch
	for _, want := range []bool{false, false, true} {
		o.refused(now, history{}, false)
		o.refused(now.add(time.Second), history{refusals: 1, refused: now, firstRefused: 1}, false)
		equal(t, "confirmed", o.confirmed(), want)
		o.probe(now.add(time.Second), now.add(time.Minute))
		now = now.add(2 * time.Minute)
		o.accepted(now, 0)
	}
}

func TestCallsThatOthersGotPastMakeNoOutage(t *testing.T) {
	for first, want := range map[serial]bool{5: false, 15: true} {
		var o outage
		o.accepted(epoch, 10)
		for range 2 {
			o.refused(at(time.Second), history{refusals: 1, refused: epoch, firstRefused: first}, false)
		}
		equal(t, "confirmed", o.confirmed(), want)
	}
}

func TestOutageExpires(t *testing.T) {
	var o outage
	o.probe(epoch, at(time.Hour))
	o.send(at(2 * time.Hour))
	equal(t, "the next one's wait", until(o.next(0, time.Second), at(2*time.Hour)), 0)
}

func TestQuickServerIsProbedSooner(t *testing.T) {
	for mean, want := range map[time.Duration]time.Duration{0: time.Second, ms: 10 * ms, time.Minute: time.Second} {
		equal(t, "gap", (&latency{mean: mean}).probeGap(), want)
	}
}
