// Package endpoint moves URLs among base URLs that serve the same thing.
package endpoint

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// maxEntries bounds the work of Parse, which is quadratic, and of every call.
const maxEntries = 100

// An Entry is one base URL.
type Entry struct {
	Text string // as the user wrote it
	Name string // its host; with the prefix too, if another entry has that host

	scheme  string
	host    string // as written
	matches string // as Host spells it
	prefix  string // escaped, with no slash at its end
}

// A List has its best entry first.
type List []Entry

// Parse reads base URLs, and drops those that repeat another. Its errors give
// an entry's position and never its text, which may hold a password.
func Parse(texts []string) (List, error) {
	if len(texts) > maxEntries {
		return nil, fmt.Errorf("%d entries are over the limit of %d", len(texts), maxEntries)
	}
	var list List
	for i, text := range texts {
		e, err := parse(text)
		if err == nil && len(list) > 0 && e.scheme != list[0].scheme {
			err = errors.New("mixes http and https, so credentials could travel in the clear")
		}
		if err != nil {
			return nil, fmt.Errorf("entry %d %w", i+1, err)
		}
		sameHost := func(o Entry) bool { return o.matches == e.matches }
		if slices.ContainsFunc(list, func(o Entry) bool { return sameHost(o) && o.prefix == e.prefix }) {
			continue
		}
		if slices.ContainsFunc(list, sameHost) {
			e.Name += e.prefix + "/"
		}
		list = append(list, e)
	}
	return list, nil
}

func parse(text string) (Entry, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return Entry{}, errors.New("is not an absolute URL such as https://eu.example.com/v1")
	case u.User != nil:
		return Entry{}, errors.New("has a user or a password; send those in a header")
	case strings.ContainsAny(u.Host, `,"`): // which url.Parse allows
		return Entry{}, errors.New("has a comma or a quote in its host; give one bare URL in each entry")
	case strings.ContainsAny(text, "?#"):
		return Entry{}, errors.New("has a query or a fragment")
	case hasDotSegment(u.Path):
		return Entry{}, errors.New("has . or .. in its path")
	}
	return Entry{
		Text: text, Name: Host(u),
		scheme: u.Scheme, host: u.Host, matches: Host(u), prefix: strings.TrimRight(u.EscapedPath(), "/"),
	}, nil
}

// Match returns the entry that u lies under, the longest if there are several,
// or nil.
func (l List) Match(u *url.URL) *Entry {
	if len(l) == 0 {
		return nil
	}
	var best *Entry
	host := Host(u)
	for i := range l {
		if e := &l[i]; (best == nil || len(e.prefix) > len(best.prefix)) && e.covers(u, host) {
			best = e
		}
	}
	return best
}

// covers reports whether u, whose Host is host, lies under e.
func (e *Entry) covers(u *url.URL, host string) bool {
	if u.Scheme != e.scheme || u.Opaque != "" || host != e.matches {
		return false
	}
	rest, ok := strings.CutPrefix(u.EscapedPath(), e.prefix)
	return ok && (rest == "" || rest[0] == '/') && !hasDotSegment(u.Path)
}

// hasDotSegment reports a path that could climb out of its prefix, in any of
// the spellings that servers accept.
func hasDotSegment(path string) bool {
	if !strings.Contains(path, ".") {
		return false
	}
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return true
		}
	}
	return false
}
