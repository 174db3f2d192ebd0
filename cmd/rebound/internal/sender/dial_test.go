package sender

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/test/cluster"
)

func TestRetryGoesToAnotherAddressUnlessOneIsPinned(t *testing.T) {
	for pinned, want := range map[bool]int{false: http.StatusOK, true: http.StatusServiceUnavailable} {
		text, _ := cluster.OnLoopback(t, cluster.Answer(http.StatusServiceUnavailable, 0), cluster.Answer(http.StatusOK, 0))
		u, _ := url.Parse(text)
		o := &Options{proxyGiven: true} // and it is none
		if pinned {
			if err := o.addPin(u.Host + ":127.0.0.1"); err != nil {
				t.Fatal(err)
			}
		}
		client := rebound.NewClient(rebound.Policy{MaxAttempts: 2, BaseDelay: time.Millisecond})
		retries := client.Transport.(*rebound.Transport)
		var err error
		if retries.Base, err = New(retries.Base.(*http.Transport), o, nil, nil); err != nil {
			t.Fatal(err)
		}
		resp, err := client.Get(text)
		if err != nil {
			t.Fatal(err)
		}
		if _ = resp.Body.Close(); resp.StatusCode != want {
			t.Errorf("with --resolve %v: got %d, want %d", pinned, resp.StatusCode, want)
		}
	}
}
