package payload

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

// A Field is the value of one -F.
type Field struct {
	name, value string
	fromFile    bool // value is a path
	filename    string
	hasFilename bool // it may be empty
	contentType string
	typeGiven   bool // and not guessed
}

// typeByExtension is curl's list. That of package mime differs from one
// machine to the next.
var typeByExtension = map[string]string{
	".gif": "image/gif", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".png": "image/png", ".svg": "image/svg+xml",
	".txt": "text/plain", ".htm": "text/html", ".html": "text/html", ".pdf": "application/pdf", ".xml": "application/xml",
}

func typeOf(name string) string { return typeByExtension[strings.ToLower(filepath.Ext(name))] }

// ParseText reads name=text, in which no character is special.
func ParseText(text string) (Field, error) {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return Field{}, errors.New("expected NAME=TEXT")
	}
	return Field{name: name, value: value}, nil
}

// ParseField reads name=text, name=@FILE or name=<FILE, and the ;type= and
// ;filename= after it. Its errors quote no value, which may be a secret.
func ParseField(text string) (Field, error) {
	name, rest, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return Field{}, errors.New("expected NAME=TEXT, NAME=@FILE or NAME=<FILE")
	}
	if strings.HasPrefix(rest, "(") {
		return Field{}, errors.New("nested parts are not supported; put text that begins with ( in double quotes")
	}
	f := Field{name: name}
	attached := strings.HasPrefix(rest, "@")
	if f.fromFile = attached || strings.HasPrefix(rest, "<"); f.fromFile {
		rest = rest[1:]
	}
	stops := ";"
	if attached {
		stops = ";,"
	}
	f.value, rest = word(rest, stops)
	if attached {
		f.filename, f.hasFilename = filepath.Base(f.value), true
	}
	if err := f.readOptions(rest, stops); err != nil {
		return f, err
	}
	switch {
	case attached && f.value != "-":
		f.contentType = cmp.Or(f.contentType, typeOf(f.filename), typeOf(f.value), "application/octet-stream")
	case f.fromFile && !attached:
		f.hasFilename = false // as in curl: < makes a text field
		f.contentType = cmp.Or(f.contentType, typeOf(f.value))
	default:
		f.contentType = cmp.Or(f.contentType, typeOf(f.filename))
	}
	return f, nil
}

func (f *Field) readOptions(rest, stops string) error {
	for inType := false; rest != ""; {
		option, ok := strings.CutPrefix(rest, ";")
		if !ok {
			return errors.New("give each file its own -F, and put a name with a comma or a quote in double quotes")
		}
		key, value, _ := strings.Cut(strings.TrimLeft(option, " \t"), "=")
		switch key = strings.ToLower(key); {
		case key == "type":
			f.contentType, rest = word(value, stops)
			f.typeGiven, inType = true, true
		case key == "filename":
			f.filename, rest = word(value, stops)
			f.hasFilename, inType = true, false
		case key == "headers" || key == "encoder":
			return fmt.Errorf(";%s= is not supported", key)
		case strings.TrimSpace(option) == "":
			rest = ""
		case inType: // such as ;charset=utf-8
			_, rest = word(option, stops)
			f.contentType += ";" + strings.TrimSuffix(option, rest)
		default: // curl would drop the rest of the text
			return errors.New("only ;type= and ;filename= can follow the value; put text with a semicolon in double quotes")
		}
	}
	if strings.ContainsFunc(f.contentType, unicode.IsControl) {
		return errors.New("the type holds a line break or another control character")
	}
	return nil
}

var (
	quotedWord = regexp.MustCompile(`(?s)^"((?:[^"\\]|\\.)*)"[ \t]*`)
	unescape   = strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace
)

// word splits off text in double quotes, or else up to one of the stops.
func word(text, stops string) (value, rest string) {
	text = strings.TrimLeft(text, " \t")
	if m := quotedWord.FindStringSubmatch(text); m != nil {
		return unescape(m[1]), text[len(m[0]):]
	}
	end := strings.IndexAny(text, stops)
	if end < 0 {
		end = len(text)
	}
	return strings.TrimRight(text[:end], " \t"), text[end:]
}
