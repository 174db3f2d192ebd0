package redisrebound_test

import (
	"log/slog"

	"github.com/redis/go-redis/v9"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/redisrebound"
)

// Every process that runs this shares 50 requests a second to each host.
func ExampleNew() {
	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379", ContextTimeoutEnabled: true})
	defer rdb.Close()

	client := rebound.NewClient(rebound.Policy{
		Limiter: &rebound.Limiter{Rate: 50, Store: redisrebound.New(rdb)},
		Slog:    slog.Default(), // hears if Redis fails
	})
	defer client.CloseIdleConnections()
}
