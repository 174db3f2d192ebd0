package recipes

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/rebound/rebound"
)

// inMemory puts a memoryPool in place of the pool under rt, a rebound Transport.
func inMemory(rt http.RoundTripper, h http.Handler, think, stall time.Duration) {
	retries, pool := rt.(*rebound.Transport), memoryPool(h, think, stall)
	if _, ok := retries.Base.(minuteHint); ok {
		pool = minuteHint{pool}
	}
	retries.Base = pool
}

// memoryPool answers from h without a socket, so that minutes can pass in a
// synctest bubble. The headers take think, and the body then takes stall.
func memoryPool(h http.Handler, think, stall time.Duration) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		if req.Body == nil {
			req.Body = http.NoBody
		}
		defer req.Body.Close()
		w := httptest.NewRecorder()
		h.ServeHTTP(w, req)
		if err := sleep(req.Context(), think); err != nil {
			return nil, err
		}
		resp := w.Result()
		resp.Request = req
		resp.Body = io.NopCloser(io.MultiReader(pause{req.Context(), stall}, resp.Body))
		return resp, nil
	})
}

// A pause is an empty reader that takes its time.
type pause struct {
	ctx context.Context
	d   time.Duration
}

func (p pause) Read([]byte) (int, error) {
	if err := sleep(p.ctx, p.d); err != nil {
		return 0, err
	}
	return 0, io.EOF
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
