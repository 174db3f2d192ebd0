package recipes

import (
	"net/http"
	"sync/atomic"

	"github.com/rebound/rebound"
)

// NewReloadable returns a client, and a function that changes its policy while
// it is in use. Each call of reload starts again from base.
func NewReloadable(base rebound.Policy) (client *http.Client, reload func(settings string) error) {
	var current atomic.Pointer[rebound.Policy]
	current.Store(&base)
	client = rebound.NewClient(base)
	client.Transport.(*rebound.Transport).PolicyFor = func(_ *http.Request, p *rebound.Policy) {
		*p = *current.Load()
	}
	return client, func(settings string) error {
		next := base
		if err := next.Configure(settings); err != nil {
			return err // and the old policy stays
		}
		current.Store(&next)
		return nil
	}
}
