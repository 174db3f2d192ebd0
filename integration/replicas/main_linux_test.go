package replicas

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log"
	"net"
	"os"
	"testing"
	"time"
)

const (
	domain = ".replicas.test"
	// patience bounds every wait, so that a fault fails a test instead of hanging it.
	patience = 90 * time.Second
)

// identity is the certificate and key of every replica, in PEM.
var identity []byte

func TestMain(m *testing.M) {
	if spec := os.Getenv(processEnv); spec != "" {
		runProcess(spec)
		return
	}
	identity = newIdentity()
	// Never put back, since a background lookup can outlive its test.
	net.DefaultResolver = startDNS()
	// The names are not localhost, so NewClient would hand them to a proxy.
	check(os.Setenv("NO_PROXY", "*"))
	m.Run()
}

func newIdentity() []byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	// It names no address, so a handshake fails unless it is made for the name.
	template := &x509.Certificate{DNSNames: []string{"*" + domain}, NotAfter: time.Now().Add(24 * time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
}

func trust() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(identity)
	return &tls.Config{RootCAs: roots}
}

// check is must for code that runs outside a test.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
