package recipes

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
)

// noise returns bytes in which any shift or gap shows.
func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// putFile uploads data from a file, and returns the ETag.
func putFile(t *testing.T, client *s3.Client, data []byte) (string, error) {
	path := filepath.Join(t.TempDir(), "upload")
	must(t, os.WriteFile(path, data, 0o600))
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	out, err := client.PutObject(bounded(t), &s3.PutObjectInput{Bucket: new("bucket"), Key: new("key"), Body: file})
	if err != nil {
		return "", err
	}
	return aws.ToString(out.ETag), nil
}

func getObject(t *testing.T, client *s3.Client, byteRange *string) ([]byte, error) {
	out, err := client.GetObject(bounded(t), &s3.GetObjectInput{
		Bucket: new("bucket"), Key: new("key"), Range: byteRange,
	})
	if err != nil {
		return nil, err
	}
	defer out.Body.Close()
	return io.ReadAll(out.Body)
}

func TestS3(t *testing.T) {
	data := noise(256 << 10)
	c := contract{
		call: func(t *testing.T, url string) (string, error) { return putFile(t, s3At(url), data) },
		decode: func(t *testing.T, err error) (int, string) {
			return as[*awshttp.ResponseError](t, err).HTTPStatusCode(), as[smithy.APIError](t, err).ErrorMessage()
		},
		succeed: s3Store(data),
		refuse:  func(status int) http.HandlerFunc { return s3Error(status, "Refused") },
	}
	t.Run("put", c.check)

	c.succeed = s3Object([]byte(goodAnswer))
	c.call = func(t *testing.T, url string) (string, error) {
		got, err := getObject(t, s3At(url), nil)
		return string(got), err
	}
	t.Run("get", c.check)
}

// afterReading runs next once it has taken n bytes of the upload.
func afterReading(n int64, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.CopyN(io.Discard, r.Body, n)
		next(w, r)
	}
}

func TestS3LargeUpload(t *testing.T) {
	data := noise(12 << 20) // more than the default MaxBufferedBody
	s, client := serveS3(t,
		s3Error(http.StatusServiceUnavailable, "SlowDown"), // in place of 100 Continue
		afterReading(13<<20, s3Error(http.StatusInternalServerError, "InternalError")),
		s3Store(data))
	_, err := putFile(t, client, data)
	must(t, err)
	last := s.requests(t, 3)[2]
	equal(t, "Expect", last.header.Get("Expect"), "100-continue")
	equal(t, "Content-Encoding", last.header.Get("Content-Encoding"), "aws-chunked")
}

// Which error a cut upload gets is a race between net/http's reader and its
// writer, so it takes many cuts to meet them all.
func TestS3UploadCutOverTLS(t *testing.T) {
	data := noise(8 << 20)
	drop := afterReading(1<<20, hangUp)
	for range 2 {
		s, client := serveS3(t, drop, drop, drop, drop, s3Store(data))
		_, err := putFile(t, client, data)
		must(t, err)
		s.requests(t, attempts)
	}
}

// Presigning runs the operation's middleware with the SDK's retries taken out.
func TestS3Presigns(t *testing.T) {
	_, err := s3.NewPresignClient(s3At("http://127.0.0.1")).PresignGetObject(t.Context(), &s3.GetObjectInput{Bucket: new("bucket"), Key: new("key")})
	must(t, err)
}

func TestS3RedirectIsNoSuccess(t *testing.T) {
	s, url := serve(t, reply(http.StatusFound, "", "Location", "/elsewhere"), reply(http.StatusOK, ""))
	_, err := putFile(t, s3At(url), noise(10))
	s.requests(t, 1)
	equal(t, "status", as[*awshttp.ResponseError](t, err).HTTPStatusCode(), http.StatusFound)
}

func TestS3CutDownload(t *testing.T) {
	data := noise(1 << 20)
	object := s3Object(data)
	s, client := serveS3(t, cut(300_000, object), s3Error(http.StatusServiceUnavailable, "SlowDown"), cut(200_000, object), object)
	got, err := getObject(t, client, nil)
	must(t, err)
	equal(t, "same bytes", bytes.Equal(got, data), true)
	equal(t, "last range", s.requests(t, 4)[3].header.Get("Range"), "bytes=500000-")
}

func TestS3ObjectReplacedInMidDownload(t *testing.T) {
	data := noise(1 << 20)
	s, client := serveS3(t, cut(300_000, s3Object(data)), reply(http.StatusOK, string(data[1:])+"!", "ETag", `"v2"`))
	got, err := getObject(t, client, nil)
	s.requests(t, 2)
	if err == nil || !bytes.Equal(got, data[:300_000]) {
		t.Errorf("got %d bytes and error %v, want the first 300000 and an error", len(got), err)
	}
}

// The SDK signs the caller's Range, so a request for only the rest of it would be refused.
func TestS3CutRangeDownload(t *testing.T) {
	data := noise(1 << 20)
	s, client := serveS3(t, cut(1000, s3Object(data)), s3Object(data))
	got, err := getObject(t, client, new("bytes=100-99999"))
	must(t, err)
	equal(t, "same bytes", bytes.Equal(got, data[100:100_000]), true)
	s.requests(t, 2)
}
