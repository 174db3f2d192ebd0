package otelrebound

import (
	"context"
	"maps"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/rebound/rebound"
)

const (
	// maxDown is how many backends count as down at once, for each RoundTripper.
	maxDown = 1000

	// An address that is down may be replaced, and so never come up.
	addressCountsFor = 10 * time.Minute
)

// outages keeps the gauge of the backends that are down.
type outages struct {
	gauge metric.Int64UpDownCounter

	mu    sync.Mutex
	down  map[backend]outage
	swept time.Time
}

type backend struct{ host, addr string }

type outage struct {
	since  time.Time
	labels metric.AddOption
}

// record takes in a ChangeDown or a ChangeUp of server s.
func (o *outages) record(ctx context.Context, s server, c rebound.Change) {
	o.mu.Lock()
	defer o.mu.Unlock()
	b := backend{c.Host, c.Addr}
	switch old, counted := o.down[b]; {
	case c.Kind == rebound.ChangeUp && counted:
		delete(o.down, b)
		o.gauge.Add(ctx, -1, old.labels)
	case c.Kind == rebound.ChangeDown && !counted && len(o.down) < maxDown:
		scope := "host"
		if c.Addr != "" {
			scope = "address"
		}
		o.down[b] = outage{time.Now(), metric.WithAttributes(append(s.attributes(), backendKey.String(scope))...)}
		o.gauge.Add(ctx, 1, o.down[b].labels)
	}
}

// sweep stops counting the addresses that have been down for long. It looks once a minute.
func (o *outages) sweep(ctx context.Context) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.down) == 0 || time.Since(o.swept) < time.Minute {
		return
	}
	o.swept = time.Now()
	maps.DeleteFunc(o.down, func(b backend, old outage) bool {
		expired := b.addr != "" && time.Since(old.since) >= addressCountsFor
		if expired {
			o.gauge.Add(ctx, -1, old.labels)
		}
		return expired
	})
}
