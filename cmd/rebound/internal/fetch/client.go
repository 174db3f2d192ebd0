package fetch

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

// maxCertFile bounds what --cacert reads.
const maxCertFile = 16 << 20

// newTransport returns the bare Transport: http.Client follows redirects by
// other rules than curl's, and puts URLs in its errors.
func newTransport(policy rebound.Policy, cacert string) (*rebound.Transport, error) {
	transport := rebound.NewClient(policy).Transport.(*rebound.Transport)
	transport.DisableThrottle = true // one call is no crowd, and its flags say how often to try
	pool := transport.Base.(*http.Transport)
	pool.DisableCompression = true // or a .tar.gz could arrive unpacked
	if cacert == "" {
		return transport, nil
	}
	file, err := openInput("--cacert", cacert)
	if err != nil {
		return nil, err
	}
	pem, err := io.ReadAll(io.LimitReader(file, maxCertFile))
	if err != nil {
		return nil, exit.Usagef("--cacert: %v", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, exit.Usagef("--cacert: %s holds no PEM certificate", cacert)
	}
	pool.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}
