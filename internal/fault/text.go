package fault

import (
	"regexp"
	"strconv"
	"strings"
)

// secrets matches where errors quote a URL, or a line of a response's head,
// which can be a cookie or an echo of the request.
var secrets = regexp.MustCompile(`"\w+://(?:[^"\\]|\\.)*"|\w+://\S+` +
	`|(malformed MIME header (?:initial )?line: )(?:\[redacted\]|(?s:.*))` + // Go 1.25.0 does not quote it
	`|(malformed (?:HTTP|MIME) [^"]*)".*"`)

// Text returns err's text fit for a log: one printable line of at most
// maxText bytes before escaping, with no URL or header in it.
func Text(err error) string {
	const maxText = 1000
	if err == nil {
		return "no error"
	}
	var b strings.Builder
	for i, r := range secrets.ReplaceAllString(err.Error(), "${1}${2}[redacted]") {
		switch {
		case i >= maxText:
			return b.String() + "..."
		case strconv.IsPrint(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
