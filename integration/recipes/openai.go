package recipes

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/openai/openai-go/v3/option"

	"github.com/rebound/rebound"
)

// OpenAIOptions are for openai.NewClient.
func OpenAIOptions(p rebound.Policy) []option.RequestOption {
	p.AttemptTimeout = cmp.Or(p.AttemptTimeout, 10*time.Minute) // the headers come with the finished answer
	p.StallTimeout = cmp.Or(p.StallTimeout, 10*time.Minute)     // a stream can be silent while the model thinks
	p.ExtraStatuses = append(slices.Clip(p.ExtraStatuses), http.StatusRequestTimeout, http.StatusConflict)
	for status := 500; status < 600; status++ {
		p.ExtraStatuses = append(p.ExtraStatuses, status)
	}
	return []option.RequestOption{
		option.WithHTTPClient(rebound.NewClient(p)),
		option.WithMaxRetries(0),
	}
}
