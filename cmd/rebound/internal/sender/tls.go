package sender

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/input"
)

// maxPEM bounds a file of certificates, in MiB.
const maxPEM = 16

// trust returns the certificates in a file, and on an error a pool that trusts nobody.
func trust(source, path string) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	pem, err := input.Text(source, path, maxPEM)
	if err == nil && !roots.AppendCertsFromPEM([]byte(pem)) {
		err = exit.Usagef("%s: %s holds no PEM certificate", source, path)
	}
	return roots, exit.CurlCACertFile.Mark(err)
}

// identity returns the client's certificate, or nil if none was given.
func (o *Options) identity() (*tls.Certificate, error) {
	if o.cert == "" {
		if o.key != "" {
			return nil, exit.Usagef("--key needs --cert")
		}
		return nil, nil
	}
	if _, err := os.Stat(o.cert); err != nil && strings.Contains(o.cert[len(filepath.VolumeName(o.cert)):], ":") {
		return nil, exit.Usagef("--cert FILE:PASSWORD is not supported; give a key that is not encrypted")
	}
	cert, err := input.Text("--cert", o.cert, maxPEM)
	key := cert
	if err == nil && o.key != "" {
		key, err = input.Text("--key", o.key, maxPEM)
	}
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return nil, exit.Usagef("--cert and --key need a PEM certificate and its key, not encrypted: %v", err)
	}
	return &pair, nil
}

// setTLS sets whom the Sender trusts, and who it says that it is.
func (s *Sender) setTLS(base *http.Transport) (err error) {
	o := s.options
	config := &tls.Config{MinVersion: o.minTLS, InsecureSkipVerify: o.insecure}
	if o.cacert != "" {
		if config.RootCAs, err = trust("--cacert", o.cacert); err != nil {
			return err
		}
	} else if bundle := os.Getenv("CURL_CA_BUNDLE"); bundle != "" && !o.insecure {
		config.RootCAs, s.badBundle = trust("CURL_CA_BUNDLE", bundle)
	}
	base.TLSClientConfig = config
	s.pool = o.steered(base)
	s.anonymous = s.pool
	cert, err := o.identity()
	if cert != nil {
		s.anonymous = o.steered(base.Clone())
		// With Certificates, crypto/tls would hold back one that it thinks the server will refuse.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }
	}
	return exit.CurlClientCertificate.Mark(err)
}
