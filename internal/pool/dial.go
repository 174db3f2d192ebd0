package pool

import (
	"cmp"
	"context"
	"net"
	"time"
)

// raceAfter is how long a dial may take before the next joins it, as in net.Dialer.
const raceAfter = 300 * time.Millisecond

// A Dial makes a connection.
type Dial func(ctx context.Context, network, addr string) (net.Conn, error)

// race dials each address in turn, as soon as the one before has failed or is
// late. It returns the first connection and its index, or else the first error.
func (dial Dial) race(ctx context.Context, network string, addrs []string) (net.Conn, int, error) {
	type result struct {
		conn  net.Conn
		index int
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result)
	start := func(i int) {
		conn, err := dial(ctx, network, addrs[i])
		select {
		case results <- result{conn, i, err}:
		case <-ctx.Done():
			if err == nil && conn != nil {
				_ = conn.Close()
			}
		}
	}

	var first error
	for started, failed := 0, 0; failed < len(addrs); {
		var late <-chan time.Time
		if started < len(addrs) {
			go start(started)
			started, late = started+1, time.After(raceAfter)
		}
		select {
		case r := <-results:
			if r.err == nil {
				return r.conn, r.index, nil
			}
			first, failed = cmp.Or(first, r.err), failed+1
		case <-late:
		case <-ctx.Done():
			return nil, 0, cmp.Or(first, ctx.Err())
		}
	}
	return nil, 0, first
}
