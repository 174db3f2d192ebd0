package exchange

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/safety"
)

// bufferable reports whether resp is a success whose body may fit in limit bytes.
func bufferable(req *http.Request, resp *http.Response, limit int64) bool {
	return limit > 0 && resp.StatusCode/100 == 2 && resp.ContentLength <= limit &&
		resp.Body != nil && resp.Body != http.NoBody &&
		req.Method != http.MethodHead && req.Method != http.MethodConnect && !safety.EventStream(resp.Header)
}

// buffer reads up to limit bytes of resp's body, and leaves them there for the
// caller. It fails only if the body breaks within them, or ctx ends first.
func buffer(ctx context.Context, t *timeouts, resp *http.Response, limit int64) error {
	src := resp.Body
	var start []byte
	var err error
	done := make(chan struct{})
	go func() { // since the body may ignore its context
		defer close(done)
		// The one byte more finds the end of a body that is just at the limit.
		start, err = io.ReadAll(io.LimitReader(stallGuard{ctx, t, src}, min(limit, math.MaxInt64-1)+1))
	}()
	select {
	case <-done:
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-t.budget.Cancel():
		return context.Canceled
	}

	rest := io.Reader(src)
	switch size := int64(len(start)); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil && size < resp.ContentLength:
		return io.ErrUnexpectedEOF
	case err != nil && size <= limit && fault.Transient(err):
		return err
	case err != nil || size <= limit:
		rest = ended{cmp.Or(err, io.EOF)}
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), rest), src}
	return nil
}

// A stallGuard ends the exchange if one Read passes the stall timeout.
type stallGuard struct {
	ctx      context.Context
	timeouts *timeouts
	src      io.Reader
}

func (g stallGuard) Read(p []byte) (int, error) {
	if err := g.ctx.Err(); err != nil {
		return 0, err
	}
	t := g.timeouts
	defer time.AfterFunc(t.stall().Duration, func() { t.Cancel(t.stall()) }).Stop()
	return g.src.Read(p)
}

// ended is a reader that has nothing left but its error.
type ended struct{ err error }

func (e ended) Read([]byte) (int, error) { return 0, e.err }
