package fetch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
	"github.com/rebound/rebound/cmd/rebound/internal/input"
)

// maxHeaderFile bounds what -H @FILE reads, in MiB.
const maxHeaderFile = 1

var (
	isToken = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$").MatchString
	isRange = regexp.MustCompile(`^(\d+-\d*|-\d+)(, *(\d+-\d*|-\d+))*$`).MatchString
)

// headerFlags are -H, and the flags that stand for one header.
type headerFlags struct {
	lines       []string // as typed
	agent       *string  // nil if not given
	referer     string
	autoReferer bool // a redirect sends the URL before it
	cookies     []string
	byteRange   string
	bearer      string
}

func (h *headerFlags) define(f *flags.Set) {
	f.StringArrayVarP(&h.lines, "header", "H", nil, "")
	f.FuncP("user-agent", "A", "", func(text string) error {
		h.agent = &text
		return checkValue(text)
	})
	f.FuncP("referer", "e", "", func(text string) error {
		h.referer, h.autoReferer = strings.CutSuffix(text, ";auto")
		return checkValue(text)
	})
	f.FuncP("cookie", "b", "", func(text string) error {
		if !strings.Contains(text, "=") {
			return errors.New("a cookie file is not supported; give NAME=VALUE")
		}
		h.cookies = append(h.cookies, text)
		return checkValue(text)
	})
	f.FuncP("range", "r", "", func(text string) error {
		if h.byteRange = text; !strings.Contains(text, "-") {
			h.byteRange += "-"
		}
		if text == "" || !isRange(h.byteRange) {
			return fmt.Errorf("%q is not a range such as 0-499, 500- or -500", text)
		}
		return nil
	})
	f.Func("oauth2-bearer", "", func(text string) error {
		if h.bearer = text; text == "" {
			return errors.New("the token is empty")
		}
		return checkValue(text)
	})
}

// checkValue never quotes the value, which is often a secret.
func checkValue(value string) error {
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return errors.New("holds a line break or another control character")
	}
	return nil
}

// givenHeaders are the headers that flags gave. A name with no values is to be
// left out, though it would be sent by default.
type givenHeaders struct {
	http.Header
	spellings map[string]string // how each name was first typed
	places    map[string]string // and where, for errors: -H, with any file and line
}

// load reads the files of -H. What -H says wins over the other flags.
func (h *headerFlags) load() (givenHeaders, error) {
	given := givenHeaders{http.Header{}, map[string]string{}, map[string]string{}}
	for _, arg := range h.lines {
		var err error
		if path, ok := strings.CutPrefix(arg, "@"); ok {
			err = given.addFile(path)
		} else {
			err = given.add("-H", strings.TrimSpace(arg))
		}
		if err != nil {
			return given, err
		}
	}
	if h.agent != nil && *h.agent == "" {
		given.fill("User-Agent")
	} else if h.agent != nil {
		given.fill("User-Agent", *h.agent)
	}
	if h.referer != "" {
		given.fill("Referer", h.referer)
	}
	if len(h.cookies) > 0 {
		given.fill("Cookie", strings.Join(h.cookies, "; "))
	}
	if h.byteRange != "" {
		given.fill("Range", "bytes="+h.byteRange)
	}
	if h.bearer != "" {
		given.fill("Authorization", "Bearer "+h.bearer)
	}
	return given, nil
}

func (g givenHeaders) fill(name string, values ...string) {
	if _, taken := g.Header[name]; !taken {
		g.Header[name] = values
	}
}

func (g givenHeaders) addFile(path string) error {
	text, err := input.Text("-H", path, maxHeaderFile)
	if err != nil {
		return err
	}
	if path == "-" {
		path = "stdin"
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") {
			continue
		}
		if err := g.add(fmt.Sprintf("-H: %s, line %d", path, i+1), line); err != nil {
			return err
		}
	}
	return nil
}

func (g givenHeaders) add(place, line string) error {
	if line == "" {
		return nil
	}
	typed, value, hasColon := strings.Cut(line, ":")
	sendEmpty := false
	if !hasColon {
		typed, sendEmpty = strings.CutSuffix(line, ";")
	}
	if !isToken(typed) || !hasColon && !sendEmpty {
		return exit.Usagef("%s: expected 'Name: value', 'Name:' or 'Name;'", place)
	}
	name, value := http.CanonicalHeaderKey(typed), strings.Trim(value, " \t")
	if err := checkValue(value); err != nil {
		return exit.Usagef("%s: the value of %s %v", place, name, err)
	}
	values := g.Header[name]
	if value != "" || sendEmpty {
		values = append(values, value)
	}
	g.Header[name], g.spellings[name] = values, cmp.Or(g.spellings[name], typed)
	g.places[name] = cmp.Or(g.places[name], place)
	return nil
}

// with returns a copy of g in which these headers replace those of the same name.
func (g givenHeaders) with(header map[string]string) (givenHeaders, error) {
	g = givenHeaders{maps.Clone(g.Header), maps.Clone(g.spellings), maps.Clone(g.places)}
	for name := range header {
		if !isToken(name) {
			return g, fmt.Errorf("headers: %.100q is not a header's name", name)
		}
		name = http.CanonicalHeaderKey(name)
		delete(g.Header, name)
		delete(g.places, name)
	}
	var err error
	for _, name := range slices.Sorted(maps.Keys(header)) {
		line := name + ":" + header[name]
		if strings.Trim(header[name], " \t") == "" {
			line = name + ";"
		}
		err = cmp.Or(err, g.add("headers", line))
	}
	return g, err
}
