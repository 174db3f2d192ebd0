package recipes

import (
	"bufio"
	"bytes"
	"encoding/json"
	"strings"

	"github.com/rebound/rebound"
)

// OverloadedStream is a Classify that retries a stream whose first event is Anthropic's overloaded_error.
//
// The caller sees nothing of the failed stream. A call now returns at the first
// event, which has to come within the Budget. A later error goes to stream.Err.
func OverloadedStream(e rebound.Event, v *rebound.Verdict) {
	if e.Response == nil || !strings.HasPrefix(e.Response.Header.Get("Content-Type"), "text/event-stream") {
		return
	}
	for lines := bufio.NewScanner(e.Response.Body); lines.Scan(); {
		var event struct{ Error struct{ Type string } }
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			if json.Unmarshal(data, &event) == nil && event.Error.Type == "overloaded_error" {
				v.Retry, v.Safe = true, true // as for a 529: no message has begun
			}
			return
		}
	}
}
