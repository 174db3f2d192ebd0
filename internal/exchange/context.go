package exchange

import (
	"context"
	"net/http/httptrace"

	"github.com/rebound/rebound/internal/pool"
	"github.com/rebound/rebound/internal/wire"
)

// NumberKey is the context key of an attempt's number, an int.
type NumberKey struct{}

// HiddenKey is the context key of a value that is meant for one request, and
// not for those that Base makes. Base finds nothing under it.
type HiddenKey struct{}

// attemptContext is the context that Base sees.
type attemptContext struct {
	context.Context
	steering pool.Steering
	number   int
	hooks    *httptrace.ClientTrace // nil if the caller's are not replaced
	hedge    bool                   // the caller's hooks are hidden: they are not made for two attempts at once
}

func (c *attemptContext) Value(key any) any {
	switch key.(type) {
	case NumberKey:
		return c.number
	case pool.SteeringKey:
		return &c.steering
	case HiddenKey:
		return nil
	}
	switch {
	case c.hooks != nil && key == wire.Key:
		return c.hooks
	case c.hedge && wire.Hooks(key):
		return nil
	}
	return c.Context.Value(key)
}
