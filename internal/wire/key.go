package wire

import (
	"context"
	"net/http/httptrace"
)

// Key is the context key under which httptrace looks for its hooks. A context
// that answers it needs no layer of its own for them, and can hide a caller's.
var Key = func() any {
	spy := keySpy{Context: context.Background()}
	httptrace.ContextClientTrace(&spy)
	return spy.key
}()

// Hooks reports whether a context holds httptrace's hooks under key. Those for
// dialing have a key of their own.
func Hooks(key any) bool { return traced.Value(key) != nil }

var traced = httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{ConnectStart: func(_, _ string) {}})

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}
