package jobs

import "time"

// Routes says which items fall under the server's limit.
type Routes int

const (
	OneRoute   Routes = iota // all of them
	HalfExempt               // every second one
	LoginOnly                // one in loginEvery, which goes to /login
)

const loginEvery = 100

func (r Routes) String() string { return [...]string{"one route", "half exempt", "only /login"}[r] }

func (r Routes) limited(item int) bool {
	return r == OneRoute || r == HalfExempt && item%2 == 1 || r == LoginOnly && item%loginEvery == 1
}

func (r Routes) path(item int) string {
	switch {
	case !r.limited(item):
		return "/api/v1/public/"
	case r == LoginOnly:
		return "/login/"
	}
	return "/api/v1/items/"
}

// Oddities are answers that look like a limit, and are none.
type Oddities struct {
	Cache   bool    // one item in 20 comes from a cache, with a quota that was spent long ago
	Poison  bool    // one item in 150 is always refused
	Stray   float64 // the share of requests that is refused at random
	Dialect Dialect // of these refusals, whose hint is a second
	Status  int     // likewise; zero means 429
}

func (o Oddities) cached(item int) bool   { return o.Cache && item%20 == 7 }
func (o Oddities) poisoned(item int) bool { return o.Poison && item%150 == 75 }

// An Incident begins when a third of the items have been accepted.
type Incident struct {
	Kind  IncidentKind
	Lasts time.Duration
	Times int // how much Slower
}

// An IncidentKind is what happens during an Incident.
type IncidentKind int

const (
	NoIncident     IncidentKind = iota
	AllRefused                  // with a bare 429
	HalfRefused                 // every second request, likewise
	AllUnavailable              // a bare 503
	LongHint                    // 429, with the incident's end in Retry-After
	Slower                      // the work takes longer
	Lifted                      // the limit is gone, for good
)

func (k IncidentKind) String() string {
	return [...]string{"none", "all get 429", "half get 429", "all get 503", "a long hint", "slower", "lifted"}[k]
}
