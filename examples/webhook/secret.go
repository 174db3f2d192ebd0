package main

import (
	"encoding/base64"
	"fmt"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// minKeyBytes is what Standard Webhooks asks for. Its library takes a single byte.
const minKeyBytes = 24

// newSigner's errors never quote the secret.
func newSigner(secret string) (*standardwebhooks.Webhook, error) {
	const advice = "set WEBHOOK_SECRET to whsec_ and then the output of: openssl rand -base64 32"
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil {
		return nil, fmt.Errorf("the key is not base64 (%w); %s", err, advice)
	}
	if len(key) < minKeyBytes {
		return nil, fmt.Errorf("the key needs at least %d bytes, and has %d; %s", minKeyBytes, len(key), advice)
	}
	return standardwebhooks.NewWebhookRaw(key)
}
