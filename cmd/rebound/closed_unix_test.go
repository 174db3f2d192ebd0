//go:build unix && cgo

package main

import "testing"

func TestAResultThatGoesNowhereIsAFailure(t *testing.T) {
	t.Parallel()
	s := serve(t, answer(200, "answer"))
	shell(t, `$REBOUND "$1" >&-`, s.URL).exits(1).says("closed")
	shell(t, `$REBOUND plan >&-`).exits(1).says("closed")
	shell(t, `$REBOUND exec -- sh -c "$1" >&-`, countRuns+"echo result").exits(1).says("closed").ran(1)

	shell(t, `$REBOUND -o f "$1" >&-`, s.URL).exits(0).holds("f", "answer")
	shell(t, `$REBOUND "$1" 1<>/dev/null`, s.URL).exits(0) // as Python and Node open it
}
