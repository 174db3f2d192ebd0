package batch

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/fetch"
)

// A result is one line of the output. Its keys are released, like any API.
type result struct {
	Line         int             `json:"line"`
	ID           json.RawMessage `json:"id"`
	URL          string          `json:"url"`
	OK           bool            `json:"ok"`
	Status       int             `json:"status"`
	Attempts     int             `json:"attempts"`
	Body         *string         `json:"body,omitempty"`
	BodyBase64   []byte          `json:"body_base64,omitempty"`
	Truncated    bool            `json:"truncated,omitempty"`
	Error        string          `json:"error,omitempty"`
	MaybeApplied bool            `json:"maybe_applied,omitempty"`
}

// resultLine ends in a line break.
func resultLine(it *item, o fetch.Outcome) []byte {
	r := result{Line: it.line, ID: it.id, URL: it.shownURL(), OK: o.Err == nil, Status: o.Status, Attempts: o.Attempts, Truncated: o.Truncated}
	if o.Err != nil {
		r.Error, r.MaybeApplied = o.Err.Error(), exit.Code(o.Err) == exit.MaybeApplied
	}
	if text, ok := asText(o.Body, o.Truncated); !ok {
		r.BodyBase64 = o.Body
	} else if o.Body != nil {
		r.Body = &text
	}
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	_ = e.Encode(r) // ID has been read as JSON
	return out.Bytes()
}

// asText reports whether body is UTF-8, but for a last character that was cut.
func asText(body []byte, cut bool) (string, bool) {
	for end := len(body); end >= 0 && len(body)-end < utf8.UTFMax; end-- {
		if utf8.Valid(body[:end]) {
			return string(body[:end]), true
		}
		if !cut {
			break
		}
	}
	return "", false
}
