package recipes

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"github.com/rebound/rebound"
)

// An s3Call is one operation, with the answer that completes it.
type s3Call struct {
	run  func(context.Context, *s3.Client) error
	done http.HandlerFunc
}

var (
	s3Get = s3Call{func(ctx context.Context, c *s3.Client) error {
		out, err := c.GetObject(ctx, &s3.GetObjectInput{Bucket: new("bucket"), Key: new("key")})
		if err != nil {
			return err
		}
		defer out.Body.Close()
		_, err = io.Copy(io.Discard, out.Body)
		return err
	}, content(noise(10))}

	s3Put = s3Call{func(ctx context.Context, c *s3.Client) error {
		_, err := c.PutObject(ctx, &s3.PutObjectInput{Bucket: new("bucket"), Key: new("key"), Body: bytes.NewReader(noise(2 << 10))})
		return err
	}, s3Store(noise(2 << 10))}

	s3PutOverTheLimit = s3Call{func(ctx context.Context, c *s3.Client) error {
		return s3Put.run(rebound.WithPolicy(ctx, func(p *rebound.Policy) { p.MaxBufferedBody = 1 << 10 }), c)
	}, s3Put.done}

	s3Copy = s3Call{func(ctx context.Context, c *s3.Client) error {
		_, err := c.CopyObject(ctx, &s3.CopyObjectInput{Bucket: new("bucket"), Key: new("key"), CopySource: new("bucket/other")})
		return err
	}, reply(http.StatusOK, "<CopyObjectResult></CopyObjectResult>")}

	// s3Complete is a POST.
	s3Complete = s3Call{func(ctx context.Context, c *s3.Client) error {
		_, err := c.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: new("bucket"), Key: new("key"), UploadId: new("1")})
		return err
	}, reply(http.StatusOK, "<CompleteMultipartUploadResult></CompleteMultipartUploadResult>")}
)

var (
	s3ErrorIn200 = s3Error(http.StatusOK, "InternalError")
	s3Internal   = s3Error(http.StatusInternalServerError, "InternalError")
	s3SlowDown   = s3Error(http.StatusServiceUnavailable, "SlowDown")
	s3Timeout    = s3Error(http.StatusBadRequest, "RequestTimeout")
)

// clocked refuses a signature that is over 15 minutes old, by a clock that is ahead of ours.
func clocked(ahead time.Duration, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		now := time.Now().Add(ahead)
		w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
		if at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")); now.Sub(at) > 15*time.Minute {
			s3Error(http.StatusForbidden, "RequestTimeTooSkewed")(w, r)
			return
		}
		next(w, r)
	}
}

func malformed(w http.ResponseWriter, _ *http.Request) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		defer conn.Close()
		_, _ = io.WriteString(conn, "this is not HTTP\r\n\r\n")
	}
}

func TestS3RecoversWhereTheSDKAloneDoes(t *testing.T) {
	type faults = []http.HandlerFunc
	for name, tc := range map[string]struct {
		call   s3Call
		faults faults
	}{
		"error in a 200":             {s3Copy, faults{s3ErrorIn200, s3ErrorIn200}},
		"error in a POST's 200":      {s3Complete, faults{s3ErrorIn200}},
		"400 RequestTimeout":         {s3Put, faults{s3Timeout}},
		"400 Throttling":             {s3Get, faults{s3Error(http.StatusBadRequest, "Throttling")}},
		"307":                        {s3Get, faults{reply(http.StatusTemporaryRedirect, "", "Location", "/elsewhere")}},
		"308":                        {s3Copy, faults{reply(http.StatusPermanentRedirect, "", "Location", "/elsewhere")}},
		"wrong clock":                {s3Call{s3Get.run, clocked(time.Hour, s3Get.done)}, faults{clocked(time.Hour, s3Get.done)}},
		"malformed answer":           {s3Get, faults{malformed}},
		"POST gets 500":              {s3Complete, faults{s3Internal}},
		"POST loses its connection":  {s3Complete, faults{hangUp}},
		"upload too long to copy":    {s3PutOverTheLimit, faults{hangUp, s3SlowDown}},
		"rebound's turn, then SDK's": {s3Put, faults{s3SlowDown, s3Timeout}},
		"SDK's turn, then rebound's": {s3Put, faults{s3Timeout, s3SlowDown}},
	} {
		for who, opts := range map[string][]func(*s3.Options){"alone": nil, "recipe": {S3Option(quick())}} {
			t.Run(name+"/"+who, func(t *testing.T) {
				s, url := serve(t, append(tc.faults, tc.call.done)...)
				must(t, tc.call.run(bounded(t), newS3(url, opts...)))
				s.requests(t, len(tc.faults)+1)
			})
		}
	}
}

func TestS3AnswerThatTakesMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{steps: []http.HandlerFunc{s3Copy.done}}
		slow := func(o *s3.Options) {
			o.HTTPClient = &http.Client{Transport: memoryPool(s, 9*time.Minute, 9*time.Minute)}
		}
		must(t, s3Copy.run(t.Context(), newS3("http://127.0.0.1", slow, S3Option(quick()))))
		s.requests(t, 1)
	})
}

func TestS3LateRetryIsSignedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{steps: []http.HandlerFunc{s3SlowDown, s3SlowDown, clocked(0, s3Copy.done)}}
		slow := func(o *s3.Options) { o.HTTPClient = &http.Client{Transport: memoryPool(s, 9*time.Minute, 0)} }
		must(t, s3Copy.run(t.Context(), newS3("http://127.0.0.1", slow, S3Option(quick()))))
		s.requests(t, 3)
	})
}

// Every order of the two kinds of failure, as far as a call can get.
func TestS3AttemptsDoNotMultiply(t *testing.T) {
	const sdkAttempts, most = 3, 7
	for order := range 1 << most {
		synctest.Test(t, func(t *testing.T) {
			s := new(script)
			for i := range most {
				s.steps = append(s.steps, []http.HandlerFunc{s3SlowDown, s3Timeout}[order>>i&1])
			}
			pool := func(o *s3.Options) { o.HTTPClient = &http.Client{Transport: memoryPool(s, 0, 0)} }
			err := s3Put.run(t.Context(), newS3("http://127.0.0.1", pool, S3Option(quick())))
			equal(t, "message", as[smithy.APIError](t, err).ErrorMessage(), badAnswer)
			if n := len(s.seen); n < sdkAttempts || n > most {
				t.Errorf("order %07b: %d requests, want %d to %d", order, n, sdkAttempts, most)
			}
		})
	}
}

func TestS3StopsWhereItIsTold(t *testing.T) {
	once := quick()
	once.MaxAttempts = 1
	recipe := S3Option(quick())
	sdkLimit := func(n int) func(*s3.Options) { return func(o *s3.Options) { o.RetryMaxAttempts = n } }
	type options = []func(*s3.Options)
	for name, tc := range map[string]struct {
		call     s3Call
		opts     options
		steps    []http.HandlerFunc
		requests int
	}{
		"MaxAttempts":               {s3Get, options{S3Option(once)}, []http.HandlerFunc{s3SlowDown}, 1},
		"a hint beyond the budget":  {s3Get, options{recipe}, []http.HandlerFunc{reply(http.StatusServiceUnavailable, "", "Retry-After", "3600")}, 1},
		"a higher limit in the SDK": {s3Put, options{recipe, sdkLimit(6)}, []http.HandlerFunc{s3SlowDown, s3Timeout}, 6},
		"a POST, by the SDK":        {s3Complete, options{recipe}, []http.HandlerFunc{hangUp}, 3},
		"a POST, never by rebound":  {s3Complete, options{recipe, sdkLimit(1)}, []http.HandlerFunc{hangUp}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, url := serve(t, tc.steps...)
			if tc.call.run(bounded(t), newS3(url, tc.opts...)) == nil {
				t.Error("the call succeeded")
			}
			s.requests(t, tc.requests)
		})
	}
}

func TestS3OperationsCountTheirOwnAttempts(t *testing.T) {
	s, url := serve(t, s3SlowDown, s3SlowDown, s3SlowDown, s3Put.done, s3Timeout, s3Put.done)
	client := s3At(url)
	must(t, s3Put.run(bounded(t), client))
	must(t, s3Put.run(bounded(t), client))
	s.requests(t, 6)
}

// The 412 may be the work of the first attempt, which a third would hide.
func TestS3ConditionalPutEndsAtIts412(t *testing.T) {
	s, url := serve(t, hangUp, s3Error(http.StatusPreconditionFailed, "PreconditionFailed"))
	_, err := s3At(url).PutObject(bounded(t), &s3.PutObjectInput{
		Bucket: new("bucket"), Key: new("key"), Body: strings.NewReader("x"), IfNoneMatch: new("*"),
	})
	if err == nil {
		t.Error("the call succeeded")
	}
	s.requests(t, 2)
}
