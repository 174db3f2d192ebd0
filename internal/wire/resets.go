package wire

import (
	"net/http"
	"sync/atomic"
)

// Resets counts the REFUSED_STREAM frames that a transport and its clones receive,
// which tells such a resend from one after a GOAWAY. net/http reports them only
// from Go 1.27. A nil *Resets counts none.
type Resets struct{ refused atomic.Uint64 }

// Watch has t, which is not yet in use, report to r.
func (r *Resets) Watch(t *http.Transport) {
	if t.HTTP2 == nil {
		t.HTTP2 = new(http.HTTP2Config)
	}
	users := t.HTTP2.CountError
	t.HTTP2.CountError = func(kind string) {
		if kind == "recv_rststream_REFUSED_STREAM" {
			r.refused.Add(1)
		}
		if users != nil {
			users(kind)
		}
	}
}

func (r *Resets) count() uint64 {
	if r == nil {
		return 0
	}
	return r.refused.Load()
}
