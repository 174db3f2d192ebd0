// Package storms runs rebound and its peers against model servers. It is made
// of tests, because fake time is only to be had in one. From this folder,
//
//	go test -run Report -timeout 60m -svg ../../docs/img
//
// prints its tables in bench/README.md, and draws its pictures.
package storms
