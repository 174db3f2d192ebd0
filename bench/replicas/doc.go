// Package replicas compares rebound with its peers in front of five replicas, of
// which one is sick. It uses real sockets and real time, since haproxy is one of
// the peers, and runs on Linux only. From this folder,
//
//	go test -run Report -report
//
// prints its table in bench/README.md.
package replicas
