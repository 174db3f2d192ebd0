package otelrebound

import (
	"cmp"
	"net/http"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
)

const (
	defaultMethods = "CONNECT,DELETE,GET,HEAD,OPTIONS,PATCH,POST,PUT,QUERY,TRACE"

	// maxMethod is how many bytes of an unknown method a span keeps.
	maxMethod = 64
)

// knownMethods are those that may be a label, or part of a span's name.
type knownMethods []string

func readKnownMethods() knownMethods {
	list := cmp.Or(os.Getenv("OTEL_INSTRUMENTATION_HTTP_KNOWN_METHODS"), defaultMethods)
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

// of accepts any method. One attribute that is not UTF-8 would fail a whole export.
func (known knownMethods) of(req *http.Request) method {
	name := cmp.Or(req.Method, http.MethodGet)
	if name == other || slices.Contains(known, name) {
		return method{name: name}
	}
	return method{name: other, original: strings.ToValidUTF8(name[:min(len(name), maxMethod)], "\uFFFD")}
}

// A method is a known one, or else other with the original beside it.
type method struct{ name, original string }

func (m method) label() attribute.KeyValue { return semconv.HTTPRequestMethodKey.String(m.name) }

// attributes are for spans only, since there is no bound on originals.
func (m method) attributes() []attribute.KeyValue {
	if m.original == "" {
		return []attribute.KeyValue{m.label()}
	}
	return []attribute.KeyValue{m.label(), semconv.HTTPRequestMethodOriginal(m.original)}
}

func (m method) spanName(prefix string) string {
	if m.name == other {
		return prefix
	}
	return prefix + " " + m.name
}
