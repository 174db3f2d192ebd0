package exchange

import (
	"github.com/rebound/rebound/internal/budget"
	"github.com/rebound/rebound/internal/wire"
)

// A Config is what the exchanges of many calls share.
type Config struct {
	AttemptTimeout, StallTimeout budget.Limit
	AssumeIdempotent             bool
	Conns                        *wire.Conns
}
