package recipes

import (
	"encoding/json"
	"net/http"

	"github.com/rebound/rebound"
)

// OpenAIQuota is a Classify that stops at a 429 for an account that is out of credit.
func OpenAIQuota(e rebound.Event, v *rebound.Verdict) {
	var body struct{ Error struct{ Type string } }
	if r := e.Response; r != nil && r.StatusCode == http.StatusTooManyRequests && json.NewDecoder(r.Body).Decode(&body) == nil {
		v.Retry = v.Retry && body.Error.Type != "insufficient_quota"
	}
}
