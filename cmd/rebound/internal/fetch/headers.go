package fetch

import (
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

// maxHeaderFile bounds what -H @FILE reads.
const maxHeaderFile = 1 << 20

var isToken = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$").MatchString

// parseHeaders reads the values of -H. A name with no values was given as
// "Name:", to leave out a header that would be sent by default.
func parseHeaders(args []string) (http.Header, error) {
	header := http.Header{}
	for _, arg := range args {
		lines := []string{arg}
		if path, ok := strings.CutPrefix(arg, "@"); ok {
			text, err := readHeaderFile(path)
			if err != nil {
				return nil, err
			}
			lines = strings.Split(text, "\n")
		}
		for _, line := range lines {
			if err := addHeader(header, strings.TrimSpace(line)); err != nil {
				return nil, err
			}
		}
	}
	return header, nil
}

func readHeaderFile(path string) (string, error) {
	file, err := openInput("-H", path)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxHeaderFile+1))
	switch {
	case err != nil:
		return "", exit.Usagef("-H: %v", err)
	case len(text) > maxHeaderFile:
		return "", exit.Usagef("-H: %s is larger than 1 MiB", path)
	}
	return strings.TrimPrefix(string(text), "\ufeff"), nil
}

// addHeader never quotes a value, which is often a secret.
func addHeader(header http.Header, line string) error {
	if line == "" {
		return nil
	}
	name, value, hasColon := strings.Cut(line, ":")
	sendEmpty := false
	if !hasColon {
		name, sendEmpty = strings.CutSuffix(line, ";")
	}
	if !isToken(name) || !hasColon && !sendEmpty {
		return exit.Usagef("-H: expected 'Name: value', 'Name:' or 'Name;'")
	}
	name, value = http.CanonicalHeaderKey(name), strings.Trim(value, " \t")
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return exit.Usagef("-H: the value of %s holds a line break or another control character", name)
	}
	values := header[name]
	if value != "" || sendEmpty {
		values = append(values, value)
	}
	header[name] = values
	return nil
}
