package recipes

import (
	"net/http"
	"testing"

	"github.com/rebound/rebound"
)

func TestPublicPoolRefusesLoopbackWithoutARetry(t *testing.T) {
	s, url := serve(t, reply(http.StatusOK, goodAnswer))
	p, retries := quick(), 0
	p.OnRetry = func(rebound.Event) { retries++ }
	_, err := fetch(bounded(t), Layered(p, PublicPool(), fixedToken, unsigned), http.MethodGet, url, nil)
	matches(t, err, errPrivate)
	equal(t, "retries", retries, 0)
	s.requests(t, 0)
}

func TestARetryDoesNotGoAroundTheGuard(t *testing.T) {
	public, private := newPod(t, "192.0.2.1", unavailable), newPod(t, "10.0.0.1", reply(http.StatusOK, goodAnswer))
	client := Layered(quick(), cluster{public, private}.pool(t, refusePrivate), fixedToken, unsigned)
	_, err := fetch(bounded(t), client, http.MethodGet, serviceURL, nil)
	equal(t, "status", as[*statusError](t, err).status, http.StatusServiceUnavailable)
	private.requests(t, 0)
}

// These are only parsed, and never dialled.
func TestRefusePrivate(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "0.0.0.0", "10.0.0.1", "169.254.0.1", "100.64.0.1", "[::1]", "[fd00::1]", "[::ffff:100.64.0.1]", "name"} {
		equal(t, host, refusePrivate("tcp", host+":80", nil), errPrivate)
	}
	for _, host := range []string{"192.0.2.1", "[2001:db8::1]"} {
		equal(t, host, refusePrivate("tcp", host+":80", nil), nil)
	}
}
