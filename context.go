package rebound

import (
	"context"
	"net/http/httptrace"

	"github.com/rebound/rebound/internal/wire"
)

// Attempt returns the number of the attempt that ctx belongs to, from 1: in
// the requests that a Transport's Base sees, and in the function that [Do]
// runs. Elsewhere it returns 0.
func Attempt(ctx context.Context) int {
	n, _ := ctx.Value(attemptKey{}).(int)
	return n
}

type attemptKey struct{}

// attemptContext is the context that Base sees.
type attemptContext struct {
	context.Context
	number int
	hooks  *httptrace.ClientTrace // nil if the caller's are not replaced
}

func (c *attemptContext) Value(key any) any {
	switch key.(type) {
	case attemptKey:
		return c.number
	case editsKey:
		return nil // they were meant for this request, not for those that Base makes
	}
	if c.hooks != nil && key == wire.Key {
		return c.hooks
	}
	return c.Context.Value(key)
}

// untraced hides the caller's httptrace hooks from a hedge. They are not made
// for two attempts at once.
type untraced struct{ context.Context }

func (c untraced) Value(key any) any {
	if wire.Hooks(key) {
		return nil
	}
	return c.Context.Value(key)
}
