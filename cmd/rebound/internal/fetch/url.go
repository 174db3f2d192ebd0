package fetch

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var hasScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:/`)

// parseURL reads a URL as curl does. Its errors quote no part of the URL that
// could be a secret.
func parseURL(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, " ") {
		return nil, errors.New("it holds a space; write that as %20")
	}
	if !hasScheme.MatchString(text) {
		text = "http://" + text
	}
	return resolve(new(url.URL), text)
}

// resolve returns where ref leads from base, with its dot segments removed.
func resolve(base *url.URL, ref string) (*url.URL, error) {
	u, err := url.Parse(ref)
	var escape url.EscapeError
	switch {
	case errors.As(err, &escape):
		return nil, errors.New("it holds a % that starts no escape; write that as %25")
	case err != nil:
		return nil, errors.New("its host, port or credentials are malformed, or it holds a control character")
	}
	// One unescaped byte makes net/url encode the path anew, and %2F would become a slash.
	u.RawPath = escapeBytes(u.RawPath, " \"<>\\^`{|}")
	u.RawQuery = escapeBytes(u.RawQuery, " ")
	u = base.ResolveReference(u)
	if u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("the scheme is %q, not http or https", u.Scheme)
	}
	if u.Hostname() == "" {
		return nil, errors.New("it has no host")
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil {
		return nil, errors.New("its port is above 65535")
	}
	return u, nil
}

// escapeBytes percent-encodes the bytes in set, and all that are not ASCII.
func escapeBytes(text, set string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c >= 0x80 || strings.IndexByte(set, c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// nameUpload completes a URL that names a directory with the file's own name.
func nameUpload(u *url.URL, file string) {
	if dir := cmp.Or(u.EscapedPath(), "/"); strings.HasSuffix(dir, "/") {
		name := filepath.Base(file)
		u.Path, u.RawPath = cmp.Or(u.Path, "/")+name, dir+url.PathEscape(name)
	}
}

func sameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Scheme == "https" {
			return cmp.Or(u.Port(), "443")
		}
		return cmp.Or(u.Port(), "80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}
