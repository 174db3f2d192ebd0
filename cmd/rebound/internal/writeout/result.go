package writeout

import (
	"encoding/json"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/sender"
	"github.com/rebound/rebound/cmd/rebound/internal/urls"
)

// A Result is how a run ended. It describes the last attempt of each hop.
type Result struct {
	URL      string // as it was typed
	Filename string
	Err      error

	Request      *http.Request  // of the last hop
	Response     *http.Response // nil if none came
	RedirectURL  string         // where a redirect that was not followed leads
	sender.Facts                // of the last hop

	Redirects, Retries, Connects int
	Redirecting                  time.Duration // spent on the earlier hops
	Took                         time.Duration // by the last hop, with its body

	HeadsSent, HeadsReceived int64 // bytes, of all hops
	Uploaded, Downloaded     int64
}

// A value is text, and the number that JSON gets if it is one.
type value struct {
	text   string
	number json.Number
}

func (v value) MarshalJSON() ([]byte, error) {
	switch {
	case v.number != "":
		return json.Marshal(v.number)
	case v.text == "":
		return []byte("null"), nil
	}
	return json.Marshal(v.text)
}

func text(s string) value { return value{text: s} }

func number[T int | int64](n T) value {
	s := strconv.FormatInt(int64(n), 10)
	return value{s, json.Number(s)}
}

func seconds(d time.Duration) value {
	s := strconv.FormatFloat(d.Seconds(), 'f', 6, 64)
	return value{s, json.Number(s)}
}

func (r *Result) header() http.Header {
	if r.Response == nil {
		return nil
	}
	return sender.Header(r.Response)
}

func (r *Result) variables() map[string]value {
	total := r.Redirecting + r.Took
	speed := func(bytes int64) value { return number(int64(float64(bytes) / max(total, time.Microsecond).Seconds())) }
	step := func(d time.Duration) value {
		if d == 0 {
			return seconds(0)
		}
		return seconds(r.Redirecting + d)
	}
	status, version, fields := value{"000", "0"}, "0", 0
	if r.Response != nil {
		status, version, fields = number(r.Response.StatusCode), sender.Version(r.Response), len(sender.Head(r.Response))-1
	}
	var method, scheme, effective, referer string
	if req := r.Request; req != nil {
		method, scheme, effective, referer = req.Method, req.URL.Scheme, urls.WithFragment(req.URL), req.Referer()
	}
	code, message := 0, ""
	if r.Err != nil {
		code, message = exit.Code(r.Err), console.Printable(r.Err.Error())
	}
	localIP, localPort := address(r.Local)
	remoteIP, remotePort := address(r.Remote)
	return map[string]value{
		"http_code": status, "response_code": status, "http_version": text(version),
		"exitcode": number(code), "errormsg": text(message),
		"content_type": text(r.header().Get("Content-Type")), "num_headers": number(fields),
		"filename_effective": text(r.Filename),

		"method": text(method), "scheme": text(scheme), "referer": text(referer),
		"url": text(r.URL), "urlnum": number(0), "url_effective": text(effective), "redirect_url": text(r.RedirectURL),
		"num_redirects": number(r.Redirects), "num_retries": number(r.Retries), "num_connects": number(r.Connects),
		"local_ip": localIP, "local_port": localPort, "remote_ip": remoteIP, "remote_port": remotePort,

		"size_download": number(r.Downloaded), "size_header": number(r.HeadsReceived), "speed_download": speed(r.Downloaded),
		"size_upload": number(r.Uploaded), "size_request": number(r.HeadsSent + r.Uploaded), "speed_upload": speed(r.Uploaded),

		"time_namelookup": step(r.LookedUp), "time_connect": step(r.Connected), "time_appconnect": step(r.Secured),
		"time_pretransfer": step(r.Ready), "time_starttransfer": step(r.FirstByte),
		"time_redirect": seconds(r.Redirecting), "time_total": seconds(total),
	}
}

func address(addr net.Addr) (ip, port value) {
	if tcp, ok := addr.(*net.TCPAddr); ok {
		return text(tcp.IP.String()), number(tcp.Port)
	}
	return text(""), number(0)
}
