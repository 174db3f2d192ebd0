package whole

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/build"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A call is one request: what was drawn for it, and what came of it.
type call struct {
	scene *scene
	id    int

	method   string
	keyed    bool
	url      string
	upload   uploadKind
	payload  string
	sized    bool // the request declares its length
	resource resource
	reading  reading
	ending   ending
	endAfter time.Duration

	ctx       context.Context
	cancel    context.CancelCauseFunc
	returned  chan struct{} // closed when RoundTrip has
	over      chan struct{} // closed when the caller is done with the body too
	story     story
	inHook    atomic.Bool
	arrivals  atomic.Uint64 // at any server
	version   atomic.Int32  // of its resource
	unclosed  atomic.Int32  // request bodies opened, less their closes
	status    int           // zero if no response came
	etag      string
	err       error // RoundTrip's
	body      string
	readError error // io.EOF if the body was read to its end
}

type (
	uploadKind string
	reading    string
	ending     string
)

const (
	noBody   uploadKind = "no body"
	inMemory uploadKind = "a body in memory"
	reopened uploadKind = "a body with a GetBody of its own"
	seekable uploadKind = "a seekable body"
	oneShot  uploadKind = "a one-shot body"

	readAll       reading = "reads it all"
	readNoClose   reading = "reads it all, and does not close it"
	readPart      reading = "reads a part"
	readNothing   reading = "closes it unread"
	closeMidway   reading = "closes it from another goroutine"
	cancelNoClose reading = "cancels, and does not close it"

	waits         ending = "no limit"
	cancels       ending = "a cancellation"
	hasDeadline   ending = "a deadline"
	clientTimeout ending = "Client.Timeout"
)

var errLeft = errors.New("the caller left")

type callKey struct{}

func callOf(req *http.Request) *call { return req.Context().Value(callKey{}).(*call) }

func drawCall(d dice, s *scene, id int) *call {
	c := &call{
		scene: s, id: id, upload: noBody, returned: make(chan struct{}), over: make(chan struct{}),
		method:   pick(d, "GET", "GET", "GET", "POST", "POST", "POST", "PUT"),
		url:      pick(d, s.network.urls[0], pick(d, s.network.urls...)) + pick(d, "/a", "/b", "/c", "/d"),
		reading:  pick(d, readAll, readAll, readAll, readAll, readAll, readNoClose, readPart, readNothing, closeMidway, cancelNoClose),
		ending:   pick(d, waits, waits, waits, waits, waits, waits, waits, cancels, hasDeadline, clientTimeout),
		endAfter: 1 + d.upTo(pick(d, 2*s.tick, 10*s.tick, 100*s.tick)),
	}
	if s.transport.Policy.Budget == 0 && c.ending == waits { // the default is minutes
		c.ending, c.endAfter = cancels, 400*s.tick
	}
	if c.method != http.MethodGet {
		c.keyed, c.sized = c.method == http.MethodPost && d.oneIn(4), d.oneIn(2)
		if c.upload = pick(d, noBody, inMemory, inMemory, reopened, seekable, oneShot); c.upload != noBody {
			c.payload = noise(id, 1+d.IntN(pick(d, 100, 4<<10, 80<<10)))
		}
	}
	c.resource = drawResource(d, c.method)
	c.ctx, c.cancel = context.WithCancelCause(context.WithValue(context.Background(), callKey{}, c))
	return c
}

func (c *call) String() string {
	return fmt.Sprintf("call %d: %s %s, keyed=%t, with %s (%d bytes, sized=%t), for %+v\n  the caller has %s (%v), and %s",
		c.id, c.method, c.url, c.keyed, c.upload, len(c.payload), c.sized, c.resource, c.ending, c.endAfter, c.reading)
}

func (c *call) plainWrite() bool {
	return c.method == http.MethodPost && !c.keyed && !c.scene.transport.Policy.AssumeIdempotent
}

func (c *call) succeeded() bool { return c.err == nil && c.status < http.StatusBadRequest }

// make makes the call. Unless that was drawn, its context does not end afterwards.
func (c *call) make() {
	defer close(c.over)
	ctx, client := c.ctx, &http.Client{Transport: c}
	switch c.ending {
	case cancels:
		defer time.AfterFunc(c.endAfter, c.leave).Stop()
	case hasDeadline:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.endAfter)
		defer cancel()
	case clientTimeout:
		client.Timeout = c.endAfter
	}
	resp, err := client.Do(c.request(ctx))
	if err != nil {
		return
	}
	if c.scene.transport.Policy.StallTimeout == 0 { // the default is a minute
		defer time.AfterFunc(200*c.scene.tick, c.leave).Stop()
	}
	c.read(resp.Body)
	c.story.add(entry{kind: finished, text: fmt.Sprintf("%d bytes, %v", len(c.body), c.readError)})
}

func (c *call) leave() {
	c.story.add(entry{kind: left})
	c.cancel(errLeft)
}

// RoundTrip notes what the Transport returns, before http.Client rewords it.
func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	defer close(c.returned)
	resp, err := c.scene.transport.RoundTrip(req)
	if c.err = err; resp != nil {
		c.status, c.etag = resp.StatusCode, resp.Header.Get("ETag")
	}
	c.story.add(entry{kind: returned, text: fmt.Sprint(c.status, " ", c.etag, " ", err)})
	return resp, err
}

func (c *call) request(ctx context.Context) *http.Request {
	var body io.Reader
	switch c.upload {
	case inMemory:
		body = strings.NewReader(c.payload)
	case seekable:
		body = c.open()
	case reopened, oneShot:
		body = struct{ io.ReadCloser }{c.open()}
	}
	req, err := http.NewRequestWithContext(ctx, c.method, c.url, body)
	if err != nil {
		panic(err)
	}
	if c.upload == reopened {
		req.GetBody = func() (io.ReadCloser, error) { return c.open(), nil }
	}
	if c.sized {
		req.ContentLength = int64(len(c.payload))
	}
	if c.keyed {
		req.Header.Set("Idempotency-Key", strconv.Itoa(c.id))
	}
	if from := c.resource.from; from > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	req.Header.Set("Call", strconv.Itoa(c.id))
	return req
}

// A file is a request body that counts its closes.
type file struct {
	io.ReadSeeker
	call *call
}

func (c *call) open() file {
	c.unclosed.Add(1)
	return file{strings.NewReader(c.payload), c}
}

func (f file) Close() error {
	f.call.unclosed.Add(-1)
	return nil
}

func (c *call) read(body io.ReadCloser) {
	var got strings.Builder
	switch c.reading {
	case readNothing:
	case cancelNoClose:
		c.leave()
		// From Go 1.27 only Close frees a connection whose body broke, and gzip reads far
		// enough ahead to meet a break that nobody above it sees.
		if c.resource.style != gzippedOnFly || !slices.Contains(build.Default.ReleaseTags, "go1.27") {
			return
		}
	case readPart:
		_, c.readError = io.CopyN(&got, body, int64(c.resource.size/2))
	case closeMidway:
		defer time.AfterFunc(c.endAfter/10, func() { _ = body.Close() }).Stop()
		fallthrough
	default:
		_, err := io.Copy(&got, body)
		c.readError = cmp.Or(err, io.EOF)
	}
	if c.body = got.String(); c.reading != readNoClose || c.readError != io.EOF {
		_ = body.Close()
	}
}
