package recipes

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/rebound/rebound"
)

// S3Option is for s3.New or s3.NewFromConfig, after any option that sets HTTPClient.
func S3Option(p rebound.Policy) func(*s3.Options) {
	p.ExtraStatuses = append(slices.Clip(p.ExtraStatuses), http.StatusInternalServerError)
	p.AttemptTimeout = cmp.Or(p.AttemptTimeout, 10*time.Minute) // a large copy takes minutes
	p.StallTimeout = cmp.Or(p.StallTimeout, 10*time.Minute)
	p.MaxBufferedBody = cmp.Or(p.MaxBufferedBody, 64<<20)
	return func(o *s3.Options) {
		retries := &rebound.Transport{Base: sdkClient{o.HTTPClient}, Policy: p}
		o.HTTPClient = smithyhttp.ClientDoFunc(retries.RoundTrip)
		o.APIOptions = append(o.APIOptions, shareAttempts)
	}
}

// sdkClient sends through the SDK's own client, to keep its certificates and its rules for redirects.
type sdkClient struct{ s3.HTTPClient }

func (c sdkClient) RoundTrip(req *http.Request) (*http.Response, error) { return c.Do(req) }
