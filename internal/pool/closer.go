package pool

import (
	"net/http"
	"slices"
	"sync"
)

// maxEnded is how many ended transports a closer keeps. The connections of older
// ones are left to their idle timeout.
const maxEnded = 64

// A closer closes the connections of transports that get no more requests. Those
// that still carry a stream are closed on a later occasion.
type closer struct {
	shared *http.Transport // which serves other names too, and so never ends

	mu    sync.Mutex
	ended []*http.Transport
}

func (c *closer) add(transports ...*http.Transport) {
	transports = slices.DeleteFunc(transports, func(t *http.Transport) bool { return t == c.shared })
	if len(transports) > 0 {
		c.closeIdle(transports...)
	}
}

// closeIdle closes the idle connections of all ended transports, and of more.
func (c *closer) closeIdle(more ...*http.Transport) {
	c.mu.Lock()
	all := slices.Concat(c.ended, more)
	c.ended = all[max(len(all)-maxEnded, 0):]
	c.mu.Unlock()
	for _, t := range all {
		t.CloseIdleConnections()
	}
}
