package sender

import (
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"testing"
)

// hasty answers before it has reported the end of the request's head.
type hasty struct{}

func (hasty) RoundTrip(req *http.Request) (*http.Response, error) {
	httptrace.ContextClientTrace(req.Context()).WroteHeaderField("A", []string{"1"})
	return httptest.NewRecorder().Result(), nil
}

func TestARequestIsRecordedThoughItsAnswerCameFirst(t *testing.T) {
	s := &Sender{options: new(Options), pool: hasty{}}
	if _, err := s.RoundTrip(httptest.NewRequest(http.MethodGet, "http://127.0.0.1:1/", nil)); err != nil {
		t.Fatal(err)
	}
	if got, want := s.TakeRecord().Facts().HeadSize, len("GET / HTTP/1.1\r\nA: 1\r\n\r\n"); got != want {
		t.Errorf("the head has %d bytes, want %d", got, want)
	}
}
