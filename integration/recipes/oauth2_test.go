package recipes

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/rebound/rebound"
)

// briefTokens issues t1, t2 and so on, which oauth2 finds stale at once.
func briefTokens() http.HandlerFunc {
	var n atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		reply(http.StatusOK, fmt.Sprintf(`{"access_token":"t%d","token_type":"bearer","expires_in":1}`, n.Add(1)))(w, r)
	}
}

func oauth2At(t *testing.T, tokenURL string) (*http.Client, oauth2.TokenSource) {
	return OAuth2(bounded(t), quick(), clientcredentials.Config{ClientID: "id", ClientSecret: "fake", TokenURL: tokenURL})
}

func TestOAuth2(t *testing.T) {
	for name, tc := range map[string]struct {
		client func(*http.Client, oauth2.TokenSource) *http.Client
		tokens []string // of three attempts
	}{
		"rebound inside": {
			func(c *http.Client, _ oauth2.TokenSource) *http.Client { return c },
			[]string{"t1", "t1", "t1"},
		},
		"rebound outside": {
			func(_ *http.Client, tokens oauth2.TokenSource) *http.Client {
				return Layered(quick(), new(rebound.Pool), tokens, unsigned)
			},
			[]string{"t1", "t2", "t3"},
		},
	} {
		get := func(t *testing.T, tokenURL, url string) (string, error) {
			return fetch(bounded(t), tc.client(oauth2At(t, tokenURL)), http.MethodGet, url, nil)
		}

		t.Run(name+"/API", contract{
			call:    func(t *testing.T, url string) (string, error) { return get(t, listen(t, briefTokens()), url) },
			decode:  decodeStatus,
			succeed: reply(http.StatusOK, goodAnswer),
			refuse:  refusal(badAnswer),
		}.check)

		// With rebound outside, the exact counts show that its two layers do not multiply.
		t.Run(name+"/token endpoint", contract{
			call: func(t *testing.T, url string) (string, error) {
				return get(t, url, listen(t, reply(http.StatusOK, goodAnswer)))
			},
			decode: func(t *testing.T, err error) (int, string) {
				e := as[*oauth2.RetrieveError](t, err)
				return e.Response.StatusCode, e.ErrorDescription
			},
			succeed:   briefTokens(),
			refuse:    refusal(`{"error":"refused","error_description":"` + badAnswer + `"}`),
			plainPOST: true,
		}.check)

		t.Run(name+"/token of each attempt", func(t *testing.T) {
			s, url := serve(t, unavailable, unavailable, reply(http.StatusOK, goodAnswer))
			_, err := get(t, listen(t, briefTokens()), url)
			must(t, err)
			for i, r := range s.requests(t, 3) {
				equal(t, "Authorization", r.header.Get("Authorization"), "Bearer "+tc.tokens[i])
			}
		})
	}
}
