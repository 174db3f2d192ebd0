// Package urls reads and writes URLs as curl does, which is more lenient than
// package url.
package urls

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var hasScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:/`)

// Parse reads a URL from the command line. Its errors, like those of Resolve,
// quote no part of the URL that could be a secret.
func Parse(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, " ") {
		return nil, errors.New("it holds a space; write that as %20")
	}
	if !hasScheme.MatchString(text) {
		text = "http://" + text
	}
	return Resolve(new(url.URL), text)
}

// brackets matches each bracket and brace, within what makes it plain text to
// curl: a backslash, an empty pair, or an IPv6 address.
var brackets = regexp.MustCompile(`\\[][{}]|\[\]|\[[[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:].:]*(%[^]]*)?\]|[][{}]`)

// WithoutGlob returns the one URL that text stands for in curl. It reports false
// if curl would take text for a pattern.
func WithoutGlob(text string) (plain string, ok bool) {
	ok = true
	plain = brackets.ReplaceAllStringFunc(text, func(match string) string {
		ok = ok && len(match) > 1
		return strings.TrimPrefix(match, `\`)
	})
	return plain, ok
}

// A SchemeError is a URL's scheme, which is not supported.
type SchemeError string

func (e SchemeError) Error() string {
	return fmt.Sprintf("the scheme is %q, not http or https", string(e))
}

// Resolve returns where ref leads from base, with its dot segments removed. A %
// that starts no escape stays as it is, and then only [Path] has the true path.
func Resolve(base *url.URL, ref string) (*url.URL, error) {
	u, err := url.Parse(hideStrays(ref))
	switch {
	case err != nil:
		return nil, errors.New("its host, port or credentials are malformed, or it holds a control character")
	case strings.Contains(u.User.String()+u.Host, stray):
		return nil, errors.New("it holds a % that starts no escape; write that as %25")
	}
	// One unescaped byte makes net/url encode the path anew, and %2F would become a slash.
	u.RawPath = escapeBytes(u.RawPath, " \"<>\\^`{|}")
	u.RawQuery = escapeBytes(u.RawQuery, " ")
	from := *base
	from.RawPath = hideStrays(Path(base))
	from.Path, _ = url.PathUnescape(from.RawPath)
	u = from.ResolveReference(u)
	u.RawPath = u.EscapedPath()
	for _, part := range []*string{&u.Path, &u.RawPath, &u.RawQuery, &u.Fragment} {
		*part = strings.ReplaceAll(*part, stray, "%")
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return nil, SchemeError(u.Scheme)
	}
	if u.Hostname() == "" {
		return nil, errors.New("it has no host")
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil {
		return nil, errors.New("its port is above 65535")
	}
	return u, nil
}

// stray stands in for a % that package url would refuse.
var stray = rand.Text()

var percent = regexp.MustCompile(`%([0-9A-Fa-f]{2})?`)

func hideStrays(text string) string {
	return percent.ReplaceAllStringFunc(text, func(match string) string {
		if match == "%" {
			return stray
		}
		return match
	})
}

// Path returns u's path as it is sent.
func Path(u *url.URL) string {
	if path, _ := url.PathUnescape(hideStrays(u.RawPath)); strings.ReplaceAll(path, stray, "%") == u.Path && strings.Contains(path, stray) {
		return u.RawPath
	}
	return u.EscapedPath()
}

// Target returns u's path and query as they are sent.
func Target(u *url.URL) string {
	target := cmp.Or(Path(u), "/")
	if u.RawQuery != "" || u.ForceQuery {
		target += "?" + u.RawQuery
	}
	return target
}

// Text returns u without its credentials and fragment.
func Text(u *url.URL) string { return u.Scheme + "://" + u.Host + Target(u) }

// WithFragment returns u without its credentials.
func WithFragment(u *url.URL) string {
	if u.Fragment == "" {
		return Text(u)
	}
	return Text(u) + "#" + u.EscapedFragment()
}

// FileName returns the end of the path in a URL that Parse accepts, as it was
// typed: nothing in it is decoded.
func FileName(text string) string {
	text = hasScheme.ReplaceAllString(strings.TrimSpace(text), "")
	text, _, _ = strings.Cut(text, "#")
	text, _, _ = strings.Cut(text, "?")
	_, path, _ := strings.Cut(strings.TrimLeft(text, "/"), "/")
	return path[strings.LastIndexAny(path, `/\`)+1:]
}

// AddQuery appends to u's query, which is ready to be sent but for text that is
// not ASCII.
func AddQuery(u *url.URL, query string) error {
	if strings.ContainsFunc(query, func(r rune) bool { return r <= ' ' || r == 0x7f || r == '#' }) {
		return errors.New("a query cannot hold a space, a # or a control character")
	}
	if u.RawQuery != "" {
		u.RawQuery += "&"
	}
	u.RawQuery += escapeBytes(query, "")
	return nil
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

// NameUpload completes a URL that names a directory with the file's own name.
func NameUpload(u *url.URL, file string) {
	if dir := cmp.Or(Path(u), "/"); strings.HasSuffix(dir, "/") {
		name := filepath.Base(file)
		u.Path, u.RawPath = cmp.Or(u.Path, "/")+name, dir+url.PathEscape(name)
	}
}

// Port returns u's port, or that of its scheme.
func Port(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

// SameOrigin reports whether a and b have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && Port(a) == Port(b)
}
