package limit

import "time"

const (
	// Two 429s in a row can be chance. With the third, a pause is made up, as
	// short and as long as the default backoff's waits.
	rowToPause = 3
	firstGuess = time.Second
	lastGuess  = 30 * time.Second
)

// A pause holds every request. It also makes up the waits that a server's 429s
// do not state.
type pause struct {
	until time.Time

	row   int           // 429s with no hint, and nothing accepted between them
	guess time.Duration // the last wait that this row led to
	stale serial        // requests up to this one were out by then
}

// unexplained returns the pause that a 429 with no hint calls for, if any.
func (p *pause) unexplained(n, sent serial) time.Duration {
	if n <= p.stale {
		return 0
	}
	if p.row++; p.row < rowToPause {
		return 0
	}
	p.guess, p.stale = min(max(2*p.guess, firstGuess), lastGuess), sent
	return p.guess
}

func (p *pause) accepted() { p.row, p.guess = 0, 0 }
