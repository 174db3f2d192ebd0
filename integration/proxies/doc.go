// Package proxies tests rebound in front of real nginx, haproxy and Varnish
// processes, which the tests start and stop. They run on Linux only. A missing
// program skips its tests or, with CI=true, fails them.
package proxies
