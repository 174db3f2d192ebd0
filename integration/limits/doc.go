// Package limits runs batch jobs through real SDK clients and a Limiter, against
// servers that limit as those SDKs' services do. Time is virtual.
package limits
