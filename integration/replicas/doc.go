// Package replicas tests rebound against real servers at several loopback
// addresses behind one name, and through a rolling deploy of server processes.
// The tests run on Linux only, where all of 127.0.0.0/8 is loopback.
package replicas
