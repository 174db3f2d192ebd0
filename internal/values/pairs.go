package values

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A Pair is one setting, as it was written.
type Pair struct {
	Name  string // in lower case, with - between its words
	Value string
	Bare  bool // it has no =
}

// typed undoes what editors and word processors do to plain text.
var typed = strings.NewReplacer("\r", "\n", "\ufeff", "", "\u200b", "", "\u00a0", " ", "“", `"`, "”", `"`, "‘", "'", "’", "'")

// pair matches a comment, a name with a value, or a bare name. A value is in
// quotes, or else has spaces only beside its commas.
var pair = regexp.MustCompile(`#.*|([^\s;=]*)[ \t]*=[ \t]*("[^"]*"|'[^']*'|(?:[^\s;,]|[ \t]*,[ \t]*)*)|([^\s;=]+)`)

// Pairs reads name=value pairs that stand apart by spaces, semicolons or new lines.
func Pairs(text string) ([]Pair, error) {
	if strings.Contains(text, "\x00") {
		return nil, errors.New("the text has NUL bytes; if it is UTF-16, save it as UTF-8")
	}
	var pairs []Pair
	for _, m := range pair.FindAllStringSubmatch(unquoted(strings.TrimSpace(typed.Replace(text))), -1) {
		if m[0][0] != '#' {
			name := strings.TrimLeft(strings.ReplaceAll(strings.ToLower(m[1]+m[3]), "_", "-"), "-")
			pairs = append(pairs, Pair{Name: name, Value: strings.TrimSpace(unquoted(m[2])), Bare: m[3] != ""})
		}
	}
	return pairs, nil
}

// Written returns a value in the form that Pairs reads back.
func Written(value string) string {
	if strings.ContainsAny(value, "; ") {
		return `"` + value + `"`
	}
	return value
}

// unquoted takes off the quotes that some environment files leave on.
func unquoted(text string) string {
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : n-1]
	}
	return text
}

// Switch reads a word for on or off.
func Switch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is not true or false", text)
}
