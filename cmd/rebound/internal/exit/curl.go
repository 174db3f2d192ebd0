package exit

import "errors"

// A CurlCode is what a failure exits with under `rebound curl`.
type CurlCode int

// These are named after libcurl's errors.
const (
	CurlUnsupportedProtocol CurlCode = 1
	CurlURLMalformat        CurlCode = 3
	CurlResolveProxy        CurlCode = 5
	CurlResolveHost         CurlCode = 6
	CurlConnect             CurlCode = 7
	CurlPartialFile         CurlCode = 18
	CurlHTTPError           CurlCode = 22
	CurlWrite               CurlCode = 23
	CurlRead                CurlCode = 26
	CurlTimedOut            CurlCode = 28
	CurlRange               CurlCode = 33
	CurlSSLConnect          CurlCode = 35
	CurlTooManyRedirects    CurlCode = 47
	CurlGotNothing          CurlCode = 52
	CurlRecv                CurlCode = 56
	CurlClientCertificate   CurlCode = 58
	CurlPeerVerification    CurlCode = 60
	CurlContentEncoding     CurlCode = 61
	CurlCACertFile          CurlCode = 77
	CurlHTTP2Stream         CurlCode = 92
)

// Mark returns err with c as its code under `rebound curl`. Its text and its
// code in the other forms stay as they are. Mark(nil) is nil.
func (c CurlCode) Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err, c}
}

type marked struct {
	error
	code CurlCode
}

func (m marked) Unwrap() error { return m.error }

// CurlCodeOf returns the latest mark on err, if it has one.
func CurlCodeOf(err error) (CurlCode, bool) {
	var m marked
	ok := errors.As(err, &m)
	return m.code, ok
}

// AsCurl returns err with curl's exit code in the place of ours. AsCurl(nil) is nil.
func AsCurl(err error) error {
	if err == nil {
		return nil
	}
	var was *Failure
	f := &Failure{Code: Permanent, Text: err.Error(), Usage: errors.As(err, &was) && was.Usage}
	if code, ok := CurlCodeOf(err); ok {
		f.Code = int(code)
	} else if f.Usage {
		f.Code = Usage
	}
	return f
}
