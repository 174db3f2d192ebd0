package sender

import (
	"regexp"
	"strings"
)

const hidden = "[hidden]"

var (
	secretName = regexp.MustCompile(`(?i)api$|auth|bearer|cookie|credential|jwt|key|pass|secret|session|signature|token|^sig$|^code$`)
	openName   = regexp.MustCompile(`(?i)-authenticate$|^access-control-|idempotency`)

	userinfo  = regexp.MustCompile(`//[^/?#\s]*@`)
	parameter = regexp.MustCompile(`[?&#][^?&#=\s]+=[^&#\s>]*`)
)

// isSecret reports whether a header or a query parameter seems to carry a
// credential. Each API has a name of its own for that, so it goes by words.
func isSecret(name string) bool { return secretName.MatchString(name) && !openName.MatchString(name) }

// mask returns a header's value for -v.
func mask(name, value string) string {
	if isSecret(name) {
		return hidden
	}
	return maskURL(value)
}

// maskURL hides the credentials of any URLs in text.
func maskURL(text string) string {
	return parameter.ReplaceAllStringFunc(userinfo.ReplaceAllString(text, "//"+hidden+"@"), func(pair string) string {
		if name, _, _ := strings.Cut(pair, "="); isSecret(name[1:]) {
			return name + "=" + hidden
		}
		return pair
	})
}
