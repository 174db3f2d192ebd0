package sender

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
)

// Version returns resp's version of HTTP as curl writes it: 1.0, 1.1 or 2.
func Version(resp *http.Response) string {
	if resp.ProtoMajor > 1 {
		return strconv.Itoa(resp.ProtoMajor)
	}
	return strings.TrimPrefix(resp.Proto, "HTTP/")
}

// Header returns resp's headers, with those that net/http takes out.
func Header(resp *http.Response) http.Header {
	header := resp.Header.Clone()
	chunked := len(resp.TransferEncoding) > 0
	if chunked {
		header["Transfer-Encoding"] = resp.TransferEncoding
	}
	// Close is also set if only the end of the connection can end the body.
	if resp.Proto == "HTTP/1.1" && resp.Close && (chunked || resp.ContentLength >= 0) {
		header.Set("Connection", "close")
	}
	if len(resp.Trailer) > 0 {
		header.Set("Trailer", strings.Join(slices.Sorted(maps.Keys(resp.Trailer)), ", "))
	}
	return header
}

// Head returns resp's status line and header lines. net/http keeps neither the
// order nor the case of names, so they are sorted, and in lower case for HTTP/2.
func Head(resp *http.Response) []string {
	status, header := console.Printable(resp.Status), Header(resp)
	if resp.ProtoMajor > 1 {
		status = strconv.Itoa(resp.StatusCode) + " "
	}
	lines := []string{"HTTP/" + Version(resp) + " " + status}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			if resp.ProtoMajor > 1 {
				name = strings.ToLower(name)
			}
			lines = append(lines, name+": "+value)
		}
	}
	return lines
}
