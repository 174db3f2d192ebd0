package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/urls"
	"github.com/rebound/rebound/internal/fault"
)

// curlCode returns curl's exit code for an error of the Transport or of a body.
func (t *transfer) curlCode(ctx context.Context, err error) exit.CurlCode {
	if code, ok := exit.CurlCodeOf(err); ok {
		return code
	}
	var op *net.OpError
	lookup := errors.As(err, new(*net.DNSError))
	_, tunnel := fault.ConnectStatus(err)
	closed := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case ctx.Err() != nil || errors.As(err, new(attemptTime)):
		return exit.CurlTimedOut
	case lookup && errors.As(err, &op) && op.Op == "proxyconnect":
		return exit.CurlResolveProxy
	case lookup:
		return exit.CurlResolveHost
	case fault.TimedOut(err):
		return exit.CurlTimedOut
	case errors.As(err, new(streamError)):
		return exit.CurlHTTP2Stream
	case t.broke && (closed || !errors.As(err, &op)):
		return exit.CurlPartialFile
	case t.broke || tunnel:
		return exit.CurlRecv
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return exit.CurlPeerVerification
	case fault.Dialing(err):
		return exit.CurlConnect
	case t.result.Ready == 0 && t.hop.target.Scheme == "https":
		return exit.CurlSSLConnect
	case closed && t.result.FirstByte == 0:
		return exit.CurlGotNothing
	}
	return exit.CurlRecv
}

// urlCode returns curl's exit code for an error of package urls.
func urlCode(err error) exit.CurlCode {
	if errors.As(err, new(urls.SchemeError)) {
		return exit.CurlUnsupportedProtocol
	}
	return exit.CurlURLMalformat
}

// A streamError is the reset of an HTTP/2 stream. net/http does not export its
// own, but lets errors.As fill any struct with these fields.
type streamError struct {
	StreamID, Code uint32
	Cause          error
}

func (e streamError) Error() string { return fmt.Sprint("HTTP/2 stream error ", e.Code) }
