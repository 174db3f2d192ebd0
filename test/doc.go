// Package test checks rebound through its public API, one file for each topic.
package test
