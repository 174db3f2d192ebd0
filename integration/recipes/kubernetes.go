package recipes

import (
	"net/http"

	"github.com/rebound/rebound"
)

// NewPodClient spreads calls over the pods of a headless service, such as http://orders.shop.svc.cluster.local:8080.
func NewPodClient(p rebound.Policy) *http.Client {
	p.Balance = true
	return rebound.NewClient(p)
}
