// Package redisrebound lets the [rebound.Limiter]s of several processes share
// one Rate and their pauses, through Redis or Valkey.
package redisrebound

import (
	"context"
	"crypto/fips140"
	_ "embed"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound/rebound"
)

const (
	defaultPrefix = "rebound:"

	// layout follows the prefix. Old and new processes share keys during a
	// deploy, so it changes whenever what a key holds does.
	layout = "v1:"
)

//go:embed turn.lua
var turnSource string

// newScript leaves SHA-1 to the server in FIPS mode, where using it can panic.
// Otherwise it does not: that takes SCRIPT LOAD, on every node of a cluster,
// and calls queue behind it until it has succeeded.
func newScript() *redis.Script {
	if fips140.Enabled() {
		return redis.NewScriptServerSHA(turnSource)
	}
	return redis.NewScript(turnSource)
}

// An Option changes the Store that [New] returns.
type Option func(*store)

// WithPrefix begins every key with prefix, in place of "rebound:". Only
// Limiters with the same prefix share a limit.
func WithPrefix(prefix string) Option {
	return func(s *store) { s.prefix = prefix }
}

// New returns a Store on client, which may be any [redis.UniversalClient] and
// stays the caller's to close. It sends nothing until it is used, and panics
// if client is nil.
func New(client redis.Scripter, opts ...Option) rebound.Store {
	if client == nil {
		panic("redisrebound: New needs a Redis client, and got nil")
	}
	s := &store{client: client, script: newScript(), prefix: defaultPrefix}
	for _, opt := range opts {
		opt(s)
	}
	return s
}

type store struct {
	client redis.Scripter
	script *redis.Script
	prefix string
}

func (s *store) Take(ctx context.Context, key string, every time.Duration, burst int) (time.Duration, bool, error) {
	if every < 0 || burst < 0 {
		return 0, false, fmt.Errorf("redisrebound: every (%v) and burst (%d) must not be negative", every, burst)
	}
	return s.run(ctx, key, 0, every, max(burst, 1))
}

func (s *store) Pause(ctx context.Context, key string, d time.Duration) error {
	_, _, err := s.run(ctx, key, d, 0, 1) // a permit of no length reserves nothing
	return err
}

// run holds key for at least pause, and then reserves a permit. If the client
// sends it twice, the worst that follows is an unused reservation.
func (s *store) run(ctx context.Context, key string, pause, every time.Duration, burst int) (wait time.Duration, booked bool, err error) {
	keys := []string{s.prefix + layout + key}
	reply, err := s.script.Run(ctx, s.client, keys, micros(pause), micros(every), burst).Int64Slice()
	if err != nil {
		return 0, false, fmt.Errorf("redisrebound: %w", err)
	}
	if len(reply) != 2 {
		return 0, false, fmt.Errorf("redisrebound: the script returned %d values, not 2", len(reply))
	}
	return time.Duration(reply[0]) * time.Microsecond, reply[1] == 1, nil
}

// micros rounds up, so that no limit is loosened.
func micros(d time.Duration) int64 {
	if d%time.Microsecond > 0 {
		return d.Microseconds() + 1
	}
	return d.Microseconds()
}
