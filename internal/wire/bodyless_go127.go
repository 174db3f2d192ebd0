//go:build go1.27

package wire

import "net/http"

const resetsAreReported = true

// guardBodyless has nothing to do where Resets works.
func guardBodyless(req *http.Request) *http.Request { return req }
