module github.com/rebound/rebound/redisrebound

go 1.25.0

require (
	github.com/redis/go-redis/v9 v9.22.0
	github.com/rebound/rebound v0.0.0-20270102092053-ddf3bae4a0b2
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/hashicorp/go-cleanhttp v0.5.2 // indirect
	go.uber.org/atomic v1.11.0 // indirect
	go.uber.org/multierr v1.10.0 // indirect
	go.uber.org/zap v1.28.0 // indirect
	golang.org/x/sys v0.47.0 // indirect
)

// Only for this checkout. Users get the version that is required above.
replace github.com/rebound/rebound => ../
