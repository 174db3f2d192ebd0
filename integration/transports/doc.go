// Package transports runs rebound over transports other than net/http's own:
// x/net's HTTP/2 and quic-go's HTTP/3.
package transports
