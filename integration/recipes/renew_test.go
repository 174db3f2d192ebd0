package recipes

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// An issuer hands out the tokens 1, 2, 3..., each said to last an hour.
type issuer struct{ issued atomic.Int64 }

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply(http.StatusOK, fmt.Sprintf(`{"access_token":"%d","token_type":"Bearer","expires_in":3600}`, i.issued.Add(1)))(w, r)
}

func loginAt(ctx context.Context, url string) func() oauth2.TokenSource {
	c := clientcredentials.Config{TokenURL: url, AuthStyle: oauth2.AuthStyleInHeader}
	return func() oauth2.TokenSource { return c.TokenSource(ctx) }
}

func TestRenewOn401FetchesOneTokenForAllCalls(t *testing.T) {
	const calls = 20
	var tokens issuer
	var rejected, ran atomic.Int64
	ctx, allSent, renewed := bounded(t), make(chan struct{}), make(chan struct{})
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != "Bearer 1" {
			if ran.Add(1) == 1 {
				close(renewed)
			}
			_, _ = w.Write(body)
			return
		}
		// All but one learn of their rejection when the new token is already in use.
		until := renewed
		switch rejected.Add(1) {
		case 1:
			until = allSent
		case calls:
			close(allSent)
		}
		select {
		case <-until:
		case <-ctx.Done():
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	client := RenewOn401(quick(), loginAt(ctx, listen(t, &tokens)))
	var wg sync.WaitGroup
	for i := range calls {
		wg.Go(func() {
			want := fmt.Sprint("order ", i)
			text, err := fetch(ctx, client, http.MethodPost, url, io.MultiReader(strings.NewReader(want))) // with no GetBody
			equal(t, "error", err, nil)
			equal(t, "answer", text, want)
		})
	}
	wg.Wait()
	equal(t, "tokens", tokens.issued.Load(), 2)
	equal(t, "writes", ran.Load(), calls)
}

func TestRenewOn401RenewsOnceAMinuteAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tokens issuer
		ctx := context.WithValue(t.Context(), oauth2.HTTPClient, &http.Client{Transport: memoryPool(&tokens, 0, 0)})
		client := RenewOn401(quick(), loginAt(ctx, "http://127.0.0.1/token"))
		s := &script{steps: []http.HandlerFunc{reply(http.StatusUnauthorized, badAnswer)}}
		baseOf(client).(*renewer).next = memoryPool(s, 0, 0)
		for range 9 {
			_, err := fetch(ctx, client, http.MethodGet, "http://127.0.0.1/", nil)
			equal(t, "status", as[*statusError](t, err).status, http.StatusUnauthorized)
			time.Sleep(11 * time.Second)
		}
		equal(t, "tokens", tokens.issued.Load(), 3) // the first, and renewals at 0s and 66s
		s.requests(t, 9+2)
	})
}
