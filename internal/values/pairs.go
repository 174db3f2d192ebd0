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

	// Trails means that it is bare, and only spaces part it from the value of
	// the pair before, as with the s of delay=1 s.
	Trails bool
}

// typed undoes what editors and word processors do to plain text.
var typed = strings.NewReplacer("\r", "\n", "\ufeff", "", "\u200b", "", "\u00a0", " ", "“", `"`, "”", `"`, "‘", "'", "’", "'")

// pair matches a comment, a name with a value, or a bare name. A value is in
// quotes, or else has spaces only beside its commas.
var pair = regexp.MustCompile(`#.*|([^\s;=]*)[ \t]*=[ \t]*("[^"]*"|'[^']*'|(?:[^\s;,]|[ \t]*,[ \t]*)*)|([^\s;=]+)`)

// semicolonLine is a comment, as in an INI file.
var semicolonLine = regexp.MustCompile(`(?m)^[ \t]*;.*`)

// Pairs reads name=value pairs that stand apart by spaces, semicolons or new lines.
func Pairs(text string) ([]Pair, error) {
	if strings.Contains(text, "\x00") {
		return nil, errors.New("the text has NUL bytes; if it is UTF-16, save it as UTF-8")
	}
	text = typed.Replace(text)
	hasLines := strings.Contains(text, "\n")
	if text = unquoted(strings.TrimSpace(text)); hasLines {
		text = semicolonLine.ReplaceAllString(text, "")
	}
	var pairs []Pair
	var afterValue bool
	for _, m := range pair.FindAllStringSubmatch(text, -1) {
		var gap string
		if gap, text, _ = strings.Cut(text, m[0]); m[0][0] == '#' {
			continue
		}
		name := strings.TrimLeft(strings.ReplaceAll(strings.ToLower(m[1]+m[3]), "_", "-"), "-")
		p := Pair{Name: name, Value: strings.TrimSpace(unquoted(m[2])), Bare: m[3] != ""}
		p.Trails = p.Bare && afterValue && !strings.ContainsAny(gap, ";\n")
		pairs, afterValue = append(pairs, p), !p.Bare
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
