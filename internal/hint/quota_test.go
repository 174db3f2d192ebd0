package hint

import (
	"net/http"
	"slices"
	"testing"
	"time"
)

func TestQuotasThatALimiterKeepsTo(t *testing.T) {
	for name, c := range map[string]struct {
		header http.Header
		want   []Quota
	}{
		"draft 12": {
			http.Header{"Ratelimit": {"default;a=5;w=60"}},
			[]Quota{{Remaining: 5, Reset: time.Minute, Requests: true}},
		},
		"units, under names with and without quotes": {
			http.Header{"Ratelimit": {`up;a=5;w=60, "u";a=6;w=60`}, "Ratelimit-Policy": {`"up";q=9;qu="content-bytes", u;q=9;qu="requests"`}},
			[]Quota{{Remaining: 5, Reset: time.Minute}, {Remaining: 6, Reset: time.Minute, Requests: true}},
		},
		"Azure": {
			http.Header{"X-Ms-User-Quota-Remaining": {"5"}, "X-Ms-User-Quota-Resets-After": {"00:01:00"}},
			[]Quota{{Remaining: 5, Reset: time.Minute, Requests: true}},
		},
		"X's cap on posts, which must not hold reads": {
			http.Header{"X-User-Limit-24hour-Remaining": {"0"}, "X-User-Limit-24hour-Reset": {"86400"}},
			nil,
		},
	} {
		if got := Quotas(c.header, time.Now()); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
