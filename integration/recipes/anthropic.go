package recipes

import (
	"cmp"
	"slices"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/rebound/rebound"
)

// AnthropicOptions are for anthropic.NewClient.
//
// A message is a POST with no idempotency key, so it is sent again only if it
// did not run, as after a 429 or a 529. Unless you stream, the SDK ends a call
// after ten minutes, retries included.
func AnthropicOptions(p rebound.Policy) []option.RequestOption {
	p.AttemptTimeout = cmp.Or(p.AttemptTimeout, 10*time.Minute) // the headers come with the finished answer
	p.StallTimeout = cmp.Or(p.StallTimeout, 10*time.Minute)     // a stream can be silent while the model thinks
	p.ExtraStatuses = append(slices.Clip(p.ExtraStatuses), 408, 409, 500, 529)
	return []option.RequestOption{
		option.WithHTTPClient(rebound.NewClient(p)),
		option.WithMaxRetries(0),
	}
}
