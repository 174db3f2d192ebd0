package recipes

import (
	"encoding/json"
	"time"

	"github.com/rebound/rebound"
)

// ShopifyThrottle is a Classify that waits out a GraphQL throttle, which comes as a 200.
func ShopifyThrottle(e rebound.Event, v *rebound.Verdict) {
	type cost struct {
		RequestedQueryCost float64
		ThrottleStatus     struct{ CurrentlyAvailable, RestoreRate float64 }
	}
	var body struct {
		Data       json.RawMessage // present, if only as null, once a mutation may have run
		Errors     []struct{ Extensions struct{ Code string } }
		Extensions struct{ Cost cost }
	}
	if e.Response == nil || json.NewDecoder(e.Response.Body).Decode(&body) != nil {
		return
	}
	if body.Data == nil && len(body.Errors) == 1 && body.Errors[0].Extensions.Code == "THROTTLED" {
		c := body.Extensions.Cost
		seconds := (c.RequestedQueryCost - c.ThrottleStatus.CurrentlyAvailable) / max(c.ThrottleStatus.RestoreRate, 1)
		v.Retry, v.Safe, v.After = true, true, max(v.After, time.Duration(seconds*float64(time.Second)))
	}
}
