package recipes

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/rebound/rebound"
)

// GeminiHint is a Classify that waits as long as a 429's RetryInfo asks, and stops if the day's quota is spent.
//
// Give genai the client as ClientConfig.HTTPClient, and leave its RetryOptions
// unset. An answer can take minutes, so raise AttemptTimeout.
func GeminiHint(e rebound.Event, v *rebound.Verdict) {
	type detail struct {
		RetryDelay string
		Violations []struct{ QuotaID string }
	}
	var body struct{ Error struct{ Details []detail } }
	if r := e.Response; r == nil || r.StatusCode != http.StatusTooManyRequests || json.NewDecoder(r.Body).Decode(&body) != nil {
		return
	}
	for _, d := range body.Error.Details {
		if wait, err := time.ParseDuration(d.RetryDelay); err == nil {
			v.After = max(v.After, wait)
		}
		for _, quota := range d.Violations {
			v.Retry = v.Retry && !strings.Contains(quota.QuotaID, "PerDay") // its delay can be just seconds
		}
	}
}
