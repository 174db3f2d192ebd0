package balance

import "time"

// A Transition is the start or the end of an outage.
type Transition struct {
	Down   bool
	Lasted time.Duration // zero if Down
}

// An Outage turns a backend's state into one Transition for each change of it.
// Its zero value is up.
type Outage struct{ since time.Time }

// Active reports whether the backend was last said to be down.
func (o *Outage) Active() bool { return !o.since.IsZero() }

// Set takes in the state, and returns the Transition if that has changed.
func (o *Outage) Set(down bool, now time.Time) (Transition, bool) {
	if down == o.Active() {
		return Transition{}, false
	}
	if down {
		o.since = now
		return Transition{Down: true}, true
	}
	lasted := now.Sub(o.since)
	o.since = time.Time{}
	return Transition{Lasted: lasted}, true
}
