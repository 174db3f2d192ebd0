package recipes

import (
	"context"
	"net/http"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/rebound/rebound"
)

// OAuth2 returns a client that retries its requests and those for its tokens,
// and the source of those tokens.
//
// Use AuthStyleInParams if the provider wants it. The same context works for an
// oauth2.Config. A token request has its own attempts and timeouts, and runs
// under ctx. It is a POST with no idempotency key, so a refresh token that may
// have been spent is not sent again.
//
// All attempts of a call carry the same token. If that could expire during the
// waits, pass the source to Layered, which checks it before each attempt.
func OAuth2(ctx context.Context, p rebound.Policy, c clientcredentials.Config) (*http.Client, oauth2.TokenSource) {
	c.AuthStyle = oauth2.AuthStyleInHeader // if unset, a failure is repeated in the other style
	ctx = context.WithValue(ctx, oauth2.HTTPClient, rebound.NewClient(p))
	tokens := c.TokenSource(ctx)
	return oauth2.NewClient(ctx, tokens), tokens
}
