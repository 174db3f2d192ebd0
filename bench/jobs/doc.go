// Package jobs runs rebound's Limiter and its peers on batch jobs against
// servers with a limit. It is made of tests, because fake time is only to be had
// in one. From this folder,
//
//	go test -run Report -timeout 30m -svg ../../docs/img
//
// prints its tables in bench/README.md, and draws its picture.
package jobs
