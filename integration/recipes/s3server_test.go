package recipes

import (
	"bytes"
	"context"
	"encoding/base64"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const s3Region = "us-east-1"

var s3Credentials = aws.Credentials{AccessKeyID: "fake", SecretAccessKey: "fake"}

func s3At(url string) *s3.Client { return newS3(url, S3Option(quick())) }

// newS3 returns the SDK alone, without its waits, and then applies opts.
func newS3(url string, opts ...func(*s3.Options)) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &url,
		UsePathStyle: true,
		Region:       s3Region,
		Credentials:  aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return s3Credentials, nil }),

		Retryer: retry.NewStandard(func(o *retry.StandardOptions) { o.MaxBackoff = time.Millisecond }),

		// What the SDK's config loader would set.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenSupported,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenSupported,
	}, opts...)
}

// serveS3 runs a script over TLS, where the SDK streams an upload with its
// checksum in a trailer, as it does to the real service.
func serveS3(t *testing.T, steps ...http.HandlerFunc) (*script, *s3.Client) {
	s := &script{steps: steps}
	server := httptest.NewTLSServer(s)
	t.Cleanup(server.Close)
	// The config loader applies AWS_CA_BUNDLE in this way.
	trust := func(o *s3.Options) {
		o.HTTPClient = awshttp.NewBuildableClient().WithTransportOptions(func(pool *http.Transport) {
			pool.TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
		})
	}
	return s, newS3(server.URL, trust, S3Option(quick()))
}

func s3Error(status int, code string) http.HandlerFunc {
	return reply(status, "<Error><Code>"+code+"</Code><Message>"+badAnswer+"</Message></Error>", "Content-Type", "application/xml")
}

// signed refuses a request whose signature does not fit what arrived.
func signed(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if signature(r) != r.Header.Get("Authorization") {
			s3Error(http.StatusForbidden, "SignatureDoesNotMatch")(w, r)
			return
		}
		next(w, r)
	}
}

// signature signs r anew, over the headers that it says are signed.
func signature(r *http.Request) string {
	_, names, _ := strings.Cut(r.Header.Get("Authorization"), "SignedHeaders=")
	names, _, _ = strings.Cut(names, ",")
	again := r.Clone(r.Context())
	again.Header = http.Header{}
	for name := range strings.SplitSeq(names, ";") {
		if name != "host" && name != "content-length" { // the signer takes these from fields
			again.Header[http.CanonicalHeaderKey(name)] = r.Header.Values(name)
		}
	}
	at, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if err == nil {
		err = v4.NewSigner().SignHTTP(r.Context(), s3Credentials, again, r.Header.Get("X-Amz-Content-Sha256"), "s3", s3Region, at)
	}
	if err != nil {
		return err.Error()
	}
	return again.Header.Get("Authorization")
}

// s3Object serves data. The SDK checks a whole download against the checksum.
func s3Object(data []byte) http.HandlerFunc {
	return signed(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "" {
			sum := crc32.NewIEEE()
			_, _ = sum.Write(data)
			w.Header().Set("X-Amz-Checksum-Crc32", base64.StdEncoding.EncodeToString(sum.Sum(nil)))
		}
		content(data)(w, r)
	})
}

// s3Store accepts an upload of exactly these bytes.
func s3Store(want []byte) http.HandlerFunc {
	return signed(func(w http.ResponseWriter, r *http.Request) {
		var body io.Reader = r.Body
		if r.Header.Get("Content-Encoding") == "aws-chunked" {
			body = httputil.NewChunkedReader(body)
		}
		got, err := io.ReadAll(io.LimitReader(body, int64(len(want))+1))
		if err != nil || !bytes.Equal(got, want) {
			s3Error(http.StatusBadRequest, "BadDigest")(w, r)
			return
		}
		w.Header().Set("ETag", goodAnswer)
	})
}
