package limit

import (
	"testing"
	"time"
)

func TestShorterHintDoesNotEndAPause(t *testing.T) {
	b := newBench(Rules{})
	sent := b.burst(2)
	b.answer(sent[0], comeBackIn(time.Minute))
	b.answer(sent[1], comeBackIn(time.Second))
	equal(t, "pause", b.held(), time.Minute)
}

func TestMadeUpPausesDoubleUntilARequestIsAccepted(t *testing.T) {
	b := newBench(Rules{})
	paused := func() time.Duration { return max(b.pause.until.Sub(b.now), 0) }
	b.answerAll(b.burst(50), tooMany)
	equal(t, "pause after a whole burst", paused(), time.Second)
	for _, want := range []float64{2, 4, 8, 16, 30, 30} {
		b.answer(b.next(), tooMany)
		equal(t, "pause", paused().Seconds(), want)
	}
	b.answer(b.next(), ok)
	b.answer(b.next(), tooMany)
	b.answer(b.next(), tooMany)
	equal(t, "pause after two in a row", paused(), 0)
	b.answer(b.next(), tooMany)
	equal(t, "pause after three", paused(), time.Second)
}

func TestRampDoublesWithEachRoundOfAnswers(t *testing.T) {
	b := newBench(Rules{})
	sent := b.burst(2)
	b.answer(sent[0], comeBackIn(time.Second))
	b.pass(time.Second)
	round := b.burst(99)
	b.answer(sent[1], ok) // it went before the pause, so it shows nothing
	equal(t, "freed by an old answer", len(b.burst(99)), 0)
	for _, want := range []int{1, 2, 4, 8} {
		equal(t, "round", len(round), want)
		b.answerAll(round, ok)
		round = b.burst(99)
	}
	b.pass(rampSteps * afterPause)
	equal(t, "once it is over", len(b.burst(99)), 99)
}

func TestWindowsEdgeIsTriedByOneRequest(t *testing.T) {
	const size = 2 * minWindow
	b := newBench(Rules{})
	b.answerAll(b.burst(size), ok)
	b.answerAll(b.burst(30), comeBackIn(time.Minute))
	b.pass(time.Minute)

	opened := b.now
	for range size - 1 {
		b.answer(b.next(), ok)
	}
	last := b.next()
	equal(t, "time to fill the window", b.now.Sub(opened), 0)
	equal(t, "wait for the last answer", b.held(), headStart)
	b.answer(last, ok)
	probe := b.burst(99)
	equal(t, "requests past the edge", len(probe), 1)
	b.answerAll(probe, ok)
	equal(t, "once that was accepted", len(b.burst(99)), 2)
}

func TestNoWindowIsGuessedFromALongStretch(t *testing.T) {
	b := newBench(Rules{})
	for range 2 * minWindow {
		b.answer(b.next(), ok)
		b.pass(time.Minute)
	}
	b.answer(b.next(), comeBackIn(time.Minute))
	b.next()
	equal(t, "edge", b.window.edge, 0)
}
