package fault

import (
	"errors"
	"fmt"
	"go/build"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// These come of races inside net/http, or of a peer that breaks the protocol in
// a way that Go's servers never do.
func TestTextsThatCannotBeProvokedAreInGosSource(t *testing.T) {
	var source strings.Builder
	for _, pattern := range []string{"net/http/transport.go", "net/http/h2_bundle.go", "net/http/internal/http2/*.go", "crypto/tls/alert.go"} {
		names, _ := filepath.Glob(filepath.Join(build.Default.GOROOT, "src", pattern))
		for _, name := range names {
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			source.Write(text)
		}
	}
	for literal, wrapping := range map[string]string{
		"http: CloseIdleConnections called":                          "%s",
		"http: idle connection timeout":                              "%s",
		"http: putIdleConn: too many idle connections":               "%s",
		"readLoopPeekFailLocked: %w":                                 "%s",
		"http2: client conn is closed":                               "%s",
		"http2: client conn not usable":                              "%s",
		"http2: client connection force closed via ClientConn.Close": "%s",
		"http2: no cached connection was available":                  "%s",
		"FLOW_CONTROL_ERROR":                                         "connection error: %s",
		"COMPRESSION_ERROR":                                          "connection error: %s",
		"record overflow":                                            "remote error: tls: %s",
		"user canceled":                                              "remote error: tls: %s",
	} {
		if !strings.Contains(source.String(), `"`+literal+`"`) {
			t.Errorf("Go's source no longer has %q", literal)
		}
		if err := fmt.Errorf(wrapping, literal); !Transient(err) {
			t.Errorf("%q does not pass", err)
		}
	}
}

func TestLastingTLSAlerts(t *testing.T) {
	for _, alert := range []string{"handshake failure", "bad certificate", "certificate required", "protocol version not supported", "unrecognized name"} {
		if Transient(errors.New("remote error: tls: " + alert)) {
			t.Errorf("%q passes", alert)
		}
	}
}

func TestHeaderLineIsRedactedQuotedOrNot(t *testing.T) {
	for _, line := range []string{`"Cookie: SECRET\r"`, "Cookie: SECRET\r", "Cookie: \"a\" SECRET\r"} {
		err := textproto.ProtocolError("malformed MIME header line: " + line)
		if got := Text(After(err, errors.New("reset"))); got != "malformed MIME header line: [redacted], after: reset" || !Transient(err) {
			t.Errorf("got %q; passes: %v", got, Transient(err))
		}
	}
}
