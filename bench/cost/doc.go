// Package cost measures what a request that succeeds at once costs under
// rebound and under its peers. bench/README.md has the commands.
package cost
