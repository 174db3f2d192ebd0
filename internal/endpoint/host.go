package endpoint

import (
	"net/url"
	"strings"
)

// Host returns one spelling for all of u's host: in lower case, and without
// its scheme's default port.
func Host(u *url.URL) string {
	name := u.Host
	switch u.Scheme {
	case "http":
		name = strings.TrimSuffix(name, ":80")
	case "https":
		name = strings.TrimSuffix(name, ":443")
	}
	return strings.ToLower(name)
}
