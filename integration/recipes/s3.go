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
//
// Copy s3attempts.go along with this file.
//
// rebound retries 429, 500, 502, 503, 504, timeouts, lost connections and cut
// downloads. The SDK keeps its retries for the rest:
//
//   - an error inside a 200, a 400 such as RequestTimeout, a wrong clock or a
//     malformed answer;
//   - an upload over MaxBufferedBody, if it can seek;
//   - a failure that comes over five minutes after signing;
//   - a POST that may have run, such as CompleteMultipartUpload after a 500.
//
// A lasting 503 costs five requests. A mix of both kinds of failure costs up to
// seven, and one more round if the SDK has to correct its clock. When rebound
// runs out of attempts or time, or is throttled, the SDK stops too. The Budget
// starts again with each of the SDK's attempts, so bound an operation with its
// context.
//
// The SDK hides that a file can seek, so each upload in flight can hold up to
// MaxBufferedBody in memory. A cut GetObject goes on from where it broke, unless
// the object was replaced or the signature has expired. If you asked for a
// Range, that whole range is fetched again.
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
