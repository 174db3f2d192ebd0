package whole

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"time"
)

// A replica is one faulty server.
type replica struct {
	scene    *scene
	name     string
	endpoint int
	addr     netip.Addr
	socket   string // where it really listens
	server   *http.Server

	faultsInTen int
	stuckOn     *fault // what every request gets; nil unless the replica is dead
}

// A visit is one request at a replica.
type visit struct {
	http.ResponseWriter
	dice
	req     *http.Request
	call    *call
	replica *replica

	breakAt int    // how much of the body is still to go before broken
	broken  func() // nil if the body is sent whole
}

// A fault is how a visit goes.
type fault struct {
	name   string
	worked bool // it strikes after the work
	strike func(*visit)
}

var (
	none            = fault{"none", true, (*visit).serve}
	reset           = fault{"reset before the work", false, (*visit).resetConnection}
	hang            = fault{"hang before the work", false, (*visit).hang}
	unavailable     = fault{"503 before the work", false, func(v *visit) { v.refuse(http.StatusServiceUnavailable) }}
	badGateway      = fault{"502 or 504 after the work", true, func(v *visit) { v.page(pick(v.dice, 502, 504), "the backend is gone") }}
	lateUnavailable = fault{"503 after the work, by its page", true, (*visit).timeoutPage}
	refusedStream   = fault{"REFUSED_STREAM after the work", true, func(v *visit) { v.resetStream(codeRefusedStream) }}
	protocolError   = fault{"PROTOCOL_ERROR after the work", true, func(v *visit) { v.resetStream(codeProtocolError) }}
	slowReset       = fault{"a late reset of the stream", true, (*visit).slowReset}
	slowUnavailable = fault{"503 after the work, by its time", true, (*visit).slowPage}
	cut             = fault{"cut body", true, func(v *visit) { v.serveUntil(pick(v.dice, v.abort, v.abort, v.resetConnection)) }}
	stall           = fault{"stalled body", true, func(v *visit) { v.serveUntil(v.hang) }}

	anyFaults = []fault{
		reset, hang, unavailable, badGateway, lateUnavailable, cut, stall,
		{"429", false, func(v *visit) { v.refuse(http.StatusTooManyRequests) }},
		{"404", false, func(v *visit) { v.page(http.StatusNotFound, "no such thing") }},
		{"reset after the work", true, (*visit).resetConnection},
		{"abort after the work", true, (*visit).abort},
		{"hang after the work", true, (*visit).hang},
		{"slow answer", true, func(v *visit) { time.Sleep(v.upTo(30 * v.call.scene.tick)); v.serve() }},
		{"GOAWAY or Connection: close", true, func(v *visit) { v.Header().Set("Connection", "close"); v.serve() }},
		{"503 after the work, by Proxy-Status", true, func(v *visit) {
			v.Header().Set("Proxy-Status", "proxy; error=connection_terminated")
			v.refuse(http.StatusServiceUnavailable)
		}},
	}
)

func (r *replica) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.Host != r.name { // another test has found a port that it once had
		panic(http.ErrAbortHandler)
	}
	id, _ := strconv.Atoi(req.Header.Get("Call"))
	c := r.scene.calls[id]
	v := &visit{ResponseWriter: w, dice: newDice(r.scene.seed, uint64(id+1)<<16+c.arrivals.Add(1)), req: req, call: c, replica: r}
	f := v.drawFault()
	r.scene.seen.add("fault: " + f.name)
	c.story.add(entry{kind: arrived, text: f.name, conn: req.RemoteAddr + " to " + r.addr.String()})
	if f.worked {
		v.work()
	} else if v.oneIn(2) {
		v.receive()
	}
	f.strike(v)
}

func (v *visit) drawFault() fault {
	r := v.replica
	switch {
	case r.stuckOn != nil:
		return *r.stuckOn
	case v.req.Method == http.MethodGet && v.oneIn(3):
		return pick(v.dice, cut, cut, cut, stall)
	case v.IntN(10) >= r.faultsInTen:
		return none
	case v.req.ProtoMajor == 2 && r.scene.patient && v.oneIn(4):
		return slowReset
	case v.call.upload != noBody && r.scene.patient && v.oneIn(3):
		return slowUnavailable
	case v.req.ProtoMajor == 2 && v.oneIn(5):
		return pick(v.dice, refusedStream, refusedStream, protocolError)
	}
	return pick(v.dice, anyFaults...)
}

// receive reads the request's body, and reports whether it came to its end.
func (v *visit) receive() bool {
	got, err := io.ReadAll(v.req.Body)
	if err == nil && string(got) != v.call.payload {
		v.call.story.add(entry{kind: garbled, text: fmt.Sprint(len(got), " bytes")})
	}
	return err == nil
}

func (v *visit) work() {
	if !v.receive() {
		v.abort()
	}
	if v.req.Method != http.MethodGet {
		v.call.story.add(entry{kind: applied, text: v.replica.name})
	}
}

// serve answers with the resource, which may have changed since the call last came.
func (v *visit) serve() {
	c := v.call
	if c.arrivals.Load() > 1 && v.oneIn(3) {
		c.version.Add(1)
		c.scene.seen.add("fault: new version")
	}
	content, etag := c.resource.at(int(c.version.Load()), v.replica.endpoint)
	answer := entry{kind: answered, text: fmt.Sprint("ETag ", etag, " for ", v.req.Header["Range"]), status: http.StatusOK, etag: etag, whole: content}
	if from := c.resource.from; from > 0 {
		answer.status, answer.whole = http.StatusPartialContent, content[from:]
	}
	c.story.add(answer)
	c.resource.serve(v, v.req, content, etag)
}

func (v *visit) serveUntil(broken func()) {
	v.breakAt, v.broken = v.IntN(v.call.resource.size+1), broken
	v.serve()
}

func (v *visit) Write(p []byte) (int, error) {
	if v.broken != nil && len(p) > v.breakAt {
		_, _ = v.ResponseWriter.Write(p[:v.breakAt])
		v.Flush()
		v.broken()
	}
	v.breakAt -= len(p)
	return v.ResponseWriter.Write(p)
}

func (v *visit) Flush() { v.ResponseWriter.(http.Flusher).Flush() }

// page answers with a status and a text, which now and then breaks.
func (v *visit) page(status int, text string) {
	v.call.story.add(entry{kind: answered, text: strconv.Itoa(status), status: status, whole: text})
	if v.oneIn(8) {
		v.breakAt, v.broken = v.IntN(len(text)), pick(v.dice, v.abort, v.hang)
	}
	v.Header().Set("Content-Length", strconv.Itoa(len(text)))
	v.WriteHeader(status)
	_, _ = v.Write([]byte(text))
}

func (v *visit) refuse(status int) {
	if !v.oneIn(4) {
		v.Header().Set("Retry-After-Ms", strconv.Itoa(pick(v.dice, 1, 5, 20, 150)))
	}
	v.page(status, "come back later")
}

// timeoutPage is the 503 of http.TimeoutHandler.
func (v *visit) timeoutPage() {
	v.page(http.StatusServiceUnavailable, "<html><head><title>Timeout</title></head><body><h1>Timeout</h1></body></html>")
}

// slowPage is a 503 that only its time gives away, by coming over a second late.
// It needs no margin: the client noted its last Read of the body before that arrived.
func (v *visit) slowPage() {
	time.Sleep(time.Second + ms)
	v.page(http.StatusServiceUnavailable, "that took too long")
}

// abort closes an HTTP/1.1 connection, and resets an HTTP/2 stream.
func (v *visit) abort() { panic(http.ErrAbortHandler) }

func (v *visit) resetStream(code uint32) {
	connOf(v.req).frames.reset(v.req, code)
	v.abort()
}

// slowReset comes too late to be taken for a GOAWAY, under any Base.
func (v *visit) slowReset() {
	time.Sleep(time.Second + ms)
	v.resetStream(pick[uint32](v.dice, codeRefusedStream, codeProtocolError))
}

func (v *visit) resetConnection() {
	socket := connOf(v.req).socket
	_ = socket.SetLinger(0)
	_ = socket.Close()
	v.abort()
}

// hang lasts until the client leaves, which HTTP/1.1 notices only past the request's body.
func (v *visit) hang() {
	if _, err := io.Copy(io.Discard, v.req.Body); err == nil {
		<-v.req.Context().Done()
	}
	v.abort()
}
