package batch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/fetch"
	"github.com/rebound/rebound/cmd/rebound/internal/urls"
)

// An item is one request of a batch.
type item struct {
	fetch.Request
	line     int
	id       json.RawMessage
	typedURL string
	err      error // why it cannot be sent
}

var (
	absolute = regexp.MustCompile(`^(?i)https?://`)
	comment  = regexp.MustCompile(`\s+#.*`)
)

// parseItem keeps what it could read of a bad line, for the result.
func parseItem(l line) *item {
	it := &item{line: l.number, err: l.err}
	switch {
	case l.err != nil:
	case l.text[0] == '{':
		it.err = it.parseObject(l.text)
	case l.text[0] == '[':
		it.err = errors.New("a JSON array is not a list of lines; jq -c '.[]' makes it one")
	case absolute.Match(l.text):
		it.Method, it.err = http.MethodGet, it.parseURL(comment.ReplaceAllString(string(l.text), ""))
	default:
		it.err = errors.New("expected a URL that begins with http:// or https://, or a JSON object on one line")
	}
	return it
}

func (it *item) parseURL(text string) (err error) {
	if text = strings.TrimSpace(text); !absolute.MatchString(text) {
		return errors.New("the URL must begin with http:// or https://")
	}
	if it.URL, err = urls.Parse(text); err != nil {
		return fmt.Errorf("bad URL: %w", err)
	}
	it.typedURL = text
	return nil
}

func (it *item) parseObject(text []byte) error {
	fields, err := members(text)
	if it.id = fields["id"]; err != nil {
		return err
	}
	var target string
	var body *string
	var header map[string]*string
	values := map[string]struct {
		into any
		kind string
	}{
		"url":     {&target, "a string"},
		"method":  {&it.Method, "a string"},
		"headers": {&header, "an object of strings"},
		"body":    {&body, `a string; for JSON, use "json"`},
		"output":  {&it.Output, "a string"},
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch value, known := values[key]; {
		case key == "id" || key == "json":
		case !known:
			err = cmp.Or(err, fmt.Errorf("unknown key %.100q; the keys are url, id, method, headers, body, json and output", key))
		case json.Unmarshal(fields[key], value.into) != nil:
			err = cmp.Or(err, fmt.Errorf("%q must be %s", key, value.kind))
		case hasLoneSurrogate(fields[key]):
			err = cmp.Or(err, fmt.Errorf(`%q holds half of a character, such as \ud83d alone`, key))
		}
	}
	it.Header = map[string]string{}
	for name, value := range header {
		if value == nil { // as jq gives for a field that is missing
			return errors.New(`"headers" must be an object of strings`)
		}
		it.Header[name] = *value
	}
	if target == "" {
		return cmp.Or(err, errors.New(`"url" is missing`))
	}
	err = cmp.Or(err, it.parseURL(target))

	if it.Body, it.JSON = body, fields["json"] != nil; it.JSON {
		written := string(fields["json"])
		if it.Body = &written; body != nil {
			err = cmp.Or(err, errors.New(`give "body" or "json", not both`))
		}
	}
	if it.Method = strings.ToUpper(strings.TrimSpace(it.Method)); it.Body != nil {
		it.Method = cmp.Or(it.Method, http.MethodPost)
	}
	it.Method = cmp.Or(it.Method, http.MethodGet)
	return err
}

// escapes matches a pair of surrogates, then one alone, then the start of any other escape.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]|\\.`)

// hasLoneSurrogate finds what package json would silently turn into U+FFFD.
func hasLoneSurrogate(text []byte) (found bool) {
	escapes.ReplaceAllFunc(text, func(escape []byte) []byte {
		found = found || len(escape) == len(`\ud8`)
		return nil
	})
	return found
}

// members takes an object apart. A struct would accept keys in any case, and
// keep the last of two.
func members(text []byte) (map[string]json.RawMessage, error) {
	fields := map[string]json.RawMessage{}
	d := json.NewDecoder(bytes.NewReader(text))
	_, err := d.Token()
	for err == nil && d.More() {
		var token json.Token
		var value json.RawMessage
		if token, err = d.Token(); err == nil {
			err = d.Decode(&value)
		}
		key, _ := token.(string)
		if fields[key] != nil {
			return fields, fmt.Errorf("the key %.100q is given twice", key)
		}
		fields[key] = value
	}
	if err == nil {
		_, err = d.Token()
	}
	switch rest := bytes.TrimSpace(text[d.InputOffset():]); {
	case err != nil && unfinished(text):
		return fields, errors.New("the JSON object does not end on this line; jq -c puts each on one")
	case err != nil:
		return fields, fmt.Errorf("bad JSON: %w", err)
	case len(rest) > 0 && rest[0] != '#':
		return fields, errors.New("there is more after the JSON object; put each on a line of its own")
	}
	return fields, nil
}

// unfinished reports whether text is only the start of a JSON value. Token's errors
// for that differ between versions of Go.
func unfinished(text []byte) bool {
	return errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}

// shownURL returns the URL as it was typed, but for a password.
func (it *item) shownURL() string {
	if it.URL == nil {
		return ""
	}
	if _, secret := it.URL.User.Password(); !secret {
		return it.typedURL
	}
	return strings.Replace(urls.WithFragment(it.URL), "://", "://"+url.User(it.URL.User.Username()).String()+"@", 1)
}
