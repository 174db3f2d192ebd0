package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// get calls a request's GetBody, which takes no context, and stops waiting for
// it when ctx ends. A body that comes after that is closed.
func get(ctx context.Context, getBody func() (io.ReadCloser, error)) (io.ReadCloser, error) {
	type result struct {
		rc      io.ReadCloser
		err     error
		repanic func()
	}
	results := make(chan result)
	go func() {
		var r result
		defer func() {
			if value := recover(); value != nil {
				r.repanic = func() { panic(value) } // where the caller can recover
			}
			select {
			case results <- r:
			case <-ctx.Done():
				if r.rc != nil && r.err == nil {
					_ = r.rc.Close()
				}
			}
		}()
		r.rc, r.err = getBody()
	}()
	select {
	case r := <-results:
		switch {
		case r.repanic != nil:
			r.repanic()
		case r.rc == nil && r.err == nil:
			return nil, errors.New("GetBody returned no body")
		}
		return r.rc, r.err
	case <-ctx.Done():
		return nil, fmt.Errorf("GetBody has not returned: %w", ctx.Err())
	}
}
