package limit

// maxOtherClients is where more caution saves no more refusals, among five clients.
const maxOtherClients = 15

// A quota is the lowest count of requests that answers have said remain, until its
// reset. Those with no answer yet are taken to be missing from that count.
type quota struct {
	name   uint64 // a hash
	shared bool   // more than one route has reported it

	left  int
	reset instant

	// Requests that may have been counted, though their answers reported no quota.
	unreported     int
	lastUnreported instant

	// Other clients have requests in flight too, so this many equal shares are left
	// for them. Each refusal adds one, and each reset takes one off.
	otherClients int
}

// next returns when a request may join so many that have no answer yet.
func (q *quota) next(now instant, pending int) instant {
	taken := pending * (q.otherClients + 1)
	switch {
	case q.reset <= now:
		// A longer quota may have only one more left, so the rest wait for a new count.
		if taken > q.left+q.unreported {
			return q.reset.add(doubtedPause)
		}
	case taken < q.left-q.unreported:
	case pending == 0 && q.left > 0: // it is only thought to be spent
		return min(q.reset, q.lastUnreported.add(doubtedPause))
	default:
		return q.reset
	}
	return 0
}

// record takes in an answer that reports the quota.
func (q *quota) record(now instant, a *report) {
	q.unreported = 0
	for _, reported := range a.quotas {
		left, reset := int(min(reported.Remaining, plenty)), now.add(min(reported.Reset, MaxPause))
		switch {
		case left > 0 && !reported.Requests: // other units matter only once they are spent
		case q.reset <= now:
			q.left, q.reset, q.otherClients = left, reset, max(q.otherClients-1, 0)
		case reset > now && (left < q.left || left == q.left && reset > q.reset):
			q.left, q.reset = left, reset
		}
	}
	if a.spent && a.Verdict == Refused {
		q.otherClients = min(q.otherClients+1, maxOtherClients)
	}
}

// spend counts a request whose answer did not report the quota.
func (q *quota) spend(now instant) { q.unreported, q.lastUnreported = q.unreported+1, now }
