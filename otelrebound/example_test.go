package otelrebound_test

import (
	"github.com/rebound/rebound"
	"github.com/rebound/rebound/otelrebound"
)

func ExampleNewTransport() {
	client := rebound.NewClient(rebound.Policy{})
	client.Transport = otelrebound.NewTransport(client.Transport.(*rebound.Transport))
	defer client.CloseIdleConnections()
}
