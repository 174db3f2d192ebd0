package otelrebound

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"

	"github.com/rebound/rebound"
)

// withFailure appends error.type, if e has an error or a status from 400 up.
func withFailure(attrs []attribute.KeyValue, e rebound.Event) []attribute.KeyValue {
	var failure string
	switch {
	case e.Err != nil:
		failure = string(classOf(e.Err))
	case e.Response == nil || e.Response.StatusCode < http.StatusBadRequest:
		return attrs
	case e.Response.StatusCode < 600:
		failure = strconv.Itoa(e.Response.StatusCode)
	default:
		failure = other
	}
	return append(attrs, semconv.ErrorTypeKey.String(failure))
}

// An errorClass stands in for an error, whose text can quote a URL or a header.
type errorClass string

const canceled errorClass = "canceled"

func (c errorClass) Error() string { return string(c) }

// ErrorType is what otelhttp asks for.
func (c errorClass) ErrorType() string { return string(c) }

func classOf(err error) errorClass {
	var netErr net.Error
	var errno syscall.Errno
	switch {
	case errors.Is(err, context.Canceled):
		return canceled
	case errors.As(err, new(*net.DNSError)):
		return "dns"
	case errors.As(err, &netErr) && netErr.Timeout(), errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.As(err, &errno):
		return errorClass(errno.Error()) // from the system's table, such as "connection refused"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "certificate"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "eof"
	}
	return other
}
