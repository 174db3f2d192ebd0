package hosts

import "time"

// The throttle's numbers. docs/retries.md gives the rule in short.
const (
	// capacity is how many calls may retry into a host that answers nothing.
	// Ten are enough to notice a recovery. With twice as many, a fleet of small
	// clients would add a third to an outage. It bounds the debt and the passes
	// too, so that neither is remembered for long.
	capacity = 10

	// A retry that succeeds earns twice its cost. So a backlog clears at a
	// growing pace, and retries dry up once over half of them fail.
	earned = 2

	// After a 429 it earns less. That settles where three retries in four pass
	// a rate limit, so that few calls run out of attempts against it.
	earnedLimited = 4.0 / 3

	// The bucket refills in the time that a call's retries can take, since
	// that is how long the calls that emptied it go on probing. These bounds
	// keep tiny delays from flooding a host, and long ones from never asking.
	fastestRefill = 2 * time.Second
	slowestRefill = 30 * time.Second
)

// A bucket is one host's retry tokens. A call that has had one never waits for
// another, but its later retries are charged, which can leave a debt. Each first
// attempt that is answered earns a pass, so that calls to one dead path cannot
// take all retries from the others.
type bucket struct {
	tokens     float64
	updated    time.Time
	passes     int       // each lets a call's first retry go without a token
	streak     int       // first attempts answered since the last retry
	lastAnswer time.Time // zero if an attempt has failed since

	firsts    uint32 // changes when a first attempt is answered
	successes uint32 // and when an admitted call is
}

// A ticket is what one call has had from a bucket.
type ticket struct {
	retries   int32  // that it was charged for
	firsts    uint32 // the bucket's, when it first failed
	successes uint32 // the bucket's, when it last looked
	failed    bool
	limited   bool // its last failure was a 429
	admitted  bool // it found a token once, and never waits again
	prepaid   bool // its next retry is already charged
}

func newBucket() bucket { return bucket{tokens: capacity} }

// MaxTokenWait returns how long a call waits for a token, if all of its backoff can
// take allWaits: at least until the bucket has refilled once.
func MaxTokenWait(allWaits time.Duration) time.Duration { return max(allWaits, fastestRefill) }

func (b *bucket) refill(allWaits time.Duration, now time.Time) {
	period := min(MaxTokenWait(allWaits), slowestRefill)
	// Time runs backwards for a Transport that tests use in several synctest bubbles.
	passed := max(now.Sub(b.updated), 0)
	trickle := capacity * passed.Seconds() / period.Seconds()
	if b.tokens < 0 && !b.lastAnswer.IsZero() && now.Sub(b.lastAnswer) >= fastestRefill {
		// The host is well, but no answers are coming to clear its debt, which
		// would outlast the token wait of a batch's last calls.
		trickle *= 2
	}
	b.tokens, b.updated = min(b.tokens+trickle, capacity), now
}

func (b *bucket) failed(t *ticket, limited bool) {
	if !t.failed {
		t.failed, t.firsts, t.successes = true, b.firsts, b.successes
	}
	t.limited, b.lastAnswer = limited, time.Time{}
}

// reserve admits a call before its backoff, if there is a token. The calls that
// failed first then probe on their own schedule, as plain backoff would.
func (b *bucket) reserve(t *ticket) {
	if !t.admitted && t.retries == 0 && b.tokens >= 1 {
		b.charge(t)
		t.admitted, t.prepaid = true, true
	}
}

// passCost returns how many passes a first retry needs, if its wait has shrunk by
// a factor. The sooner it comes, the likelier it is to meet the same overload.
func passCost(scale float64) int {
	switch {
	case scale < 0.05: // a call of about a second or less
		return capacity + 1
	case scale < 0.5:
		return 2
	}
	return 1
}

// take reports whether a retry may go now, and charges it if so. cost is in passes.
func (b *bucket) take(t *ticket, cost int) bool {
	switch {
	case t.prepaid:
		t.prepaid, b.streak = false, 0
		return true
	case t.admitted || b.tokens >= 1:
		t.admitted = true
	case t.retries == 0 && b.passes >= cost:
		b.passes -= cost
	default:
		return false
	}
	b.charge(t)
	b.streak = 0
	return true
}

func (b *bucket) charge(t *ticket) {
	t.retries++
	b.tokens = max(b.tokens-1, -capacity)
}

// moved reports whether an admitted call has succeeded since t last asked.
func (b *bucket) moved(t *ticket) bool {
	moved := t.successes != b.successes
	t.successes = b.successes
	return moved
}

func (b *bucket) answered(t *ticket, now time.Time) {
	b.lastAnswer = now
	if t.retries == 0 {
		b.firsts++
		b.passes = min(b.passes+1, capacity)
		if b.streak = min(b.streak+1, capacity); b.streak == capacity {
			b.tokens = max(b.tokens, 0) // the outage is over, so its debt is too
		}
		return
	}
	gain := float64(earned)
	switch {
	case t.limited:
		gain = earnedLimited
	case t.firsts == b.firsts:
		// Only retries get through, so each was needed, and none took the place
		// of a first attempt.
		gain *= float64(t.retries)
	}
	b.tokens = min(b.tokens+gain, capacity)
	if t.admitted {
		b.successes++
	}
}

// settled reports whether more answered first attempts would change nothing.
func (b *bucket) settled() bool { return b.passes == capacity && b.streak == capacity }
