package limit

import (
	"testing"
	"time"
)

func TestShorterHintDoesNotEndAPause(t *testing.T) {
	h := newHarness(Rules{})
	sent := h.burst(2)
	h.answer(sent[0], comeBackIn(time.Minute))
	h.answer(sent[1], comeBackIn(time.Second))
	equal(t, "pause", h.held(), time.Minute)
}

func TestMadeUpPausesDoubleUntilARequestIsAccepted(t *testing.T) {
	h := newHarness(Rules{})
	paused := func() time.Duration { return max(h.pause.until.Sub(h.now), 0) }
	h.answerAll(h.burst(50), tooMany)
	equal(t, "pause after a whole burst", paused(), time.Second)
	for _, want := range []float64{2, 4, 8, 16, 30, 30} {
		h.answer(h.next(), tooMany)
		equal(t, "pause", paused().Seconds(), want)
	}
	h.answer(h.next(), ok)
	h.answer(h.next(), tooMany)
	h.answer(h.next(), tooMany)
	equal(t, "pause after two in a row", paused(), 0)
	h.answer(h.next(), tooMany)
	equal(t, "pause after three", paused(), time.Second)
}

func TestRampDoublesWithEachRoundOfAnswers(t *testing.T) {
	h := newHarness(Rules{})
	sent := h.burst(2)
	h.answer(sent[0], comeBackIn(time.Second))
	h.pass(time.Second)
	round := h.burst(99)
	h.answer(sent[1], ok) // it went before the pause, so it shows nothing
	equal(t, "freed by an old answer", len(h.burst(99)), 0)
	for _, want := range []int{1, 2, 4, 8} {
		equal(t, "round", len(round), want)
		h.answerAll(round, ok)
		round = h.burst(99)
	}
	h.pass(rampSteps * afterPause)
	equal(t, "once it is over", len(h.burst(99)), 99)
}

func TestWindowsEdgeIsTriedByOneRequest(t *testing.T) {
	const size = 2 * minWindow
	h := newHarness(Rules{})
	h.answerAll(h.burst(size), ok)
	h.answerAll(h.burst(30), comeBackIn(time.Minute))
	h.pass(time.Minute)

	opened := h.now
	for range size - 1 {
		h.answer(h.next(), ok)
	}
	last := h.next()
	equal(t, "time to fill the window", h.now.Sub(opened), 0)
	equal(t, "wait for the last answer", h.held(), headStart)
	h.answer(last, ok)
	probe := h.burst(99)
	equal(t, "requests past the edge", len(probe), 1)
	h.answerAll(probe, ok)
	equal(t, "once that was accepted", len(h.burst(99)), 2)
}

func TestNoWindowIsGuessedFromALongSample(t *testing.T) {
	h := newHarness(Rules{})
	for range 2 * minWindow {
		h.answer(h.next(), ok)
		h.pass(time.Minute)
	}
	h.answer(h.next(), comeBackIn(time.Minute))
	h.next()
	equal(t, "edge", h.window.edge, 0)
}
