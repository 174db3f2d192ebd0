// Package targets holds rebound to its targets in simulated storms, batch jobs
// and calls under a deadline. Unlike the comparisons beside it, it is small
// enough to run with -race.
package targets
