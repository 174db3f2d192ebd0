// Package interactive runs rebound, and its peers' breakers and hedges, against
// model hosts. It is made of tests, because fake time is only to be had in one.
// From this folder,
//
//	go test -run Report -svg ../../docs/img
//
// prints its table in bench/README.md, and draws its picture.
package interactive
