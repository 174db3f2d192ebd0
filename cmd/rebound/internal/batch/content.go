package batch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// content returns what a journal knows the item by, so it is part of the journal's
// format. The order of keys, the spacing of JSON and the flags do not change it:
// a list can be written anew, and a token renewed.
func (it *item) content() []byte {
	var body any
	switch {
	case it.JSON:
		body = []any{decoded([]byte(*it.Body))}
	case it.Body != nil:
		body = *it.Body
	}
	header := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(it.Header)) {
		lower := strings.ToLower(name)
		header[lower] = []any{header[lower], it.Header[name]}
	}
	return appendValue(nil, []any{it.Method, it.typedURL, decoded(it.id), it.Output, body, header})
}

// decoded is given JSON that has been read once, or nothing, which is null.
func decoded(text []byte) (value any) {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	_ = d.Decode(&value)
	return value
}

// appendValue is not json.Marshal, whose escapes change between versions of Go.
func appendValue(b []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		return fmt.Appendf(b, `"%d:%s`, len(v), v)
	case []any:
		b = fmt.Appendf(b, "[%d:", len(v))
		for _, element := range v {
			b = appendValue(b, element)
		}
		return b
	case map[string]any:
		b = fmt.Appendf(b, "{%d:", len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			b = appendValue(appendValue(b, key), v[key])
		}
		return b
	case nil:
		return append(b, "null,"...)
	}
	return fmt.Appendf(b, "%v,", value) // a number as it was written, or a bool
}
