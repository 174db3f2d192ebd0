// Package writeout prints the format of -w.
package writeout

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/input"
	"github.com/rebound/rebound/cmd/rebound/internal/output"
)

// maxFormat bounds what -w @FILE reads, in MiB.
const maxFormat = 1

// directive matches all in a format that does not stand for itself.
var directive = regexp.MustCompile(`\\[nrt\\]|%%|%(header|output|time)?\{[^}]*\}`)

var escapes = map[string]string{`\n`: "\n", `\r`: "\r", `\t`: "\t", `\\`: `\\`, "%%": "%"}

// A Format is text and directives, in turn.
type Format []piece

type piece struct{ text, variable, header string } // one is set

// Parse reads the value of -w, which may be @FILE.
func Parse(text string) (Format, error) {
	if path, ok := strings.CutPrefix(text, "@"); ok {
		content, err := input.Text("-w", path, maxFormat)
		if err != nil {
			return nil, err
		}
		text = strings.NewReplacer("\r", "", "\n", "").Replace(content) // as curl does
	}
	known := slices.AppendSeq([]string{"stdout", "stderr", "onerror", "json", "header_json"}, maps.Keys(new(Result).variables()))
	var format Format
	var done int
	for _, at := range directive.FindAllStringIndex(text, -1) {
		format, done = append(format, piece{text: text[done:at[0]]}), at[1]
		found := text[at[0]:at[1]]
		kind, name, _ := strings.Cut(strings.TrimSuffix(found, "}"), "{")
		switch {
		case escapes[found] != "":
			format = append(format, piece{text: escapes[found]})
		case kind == "%header" && !strings.Contains(name, ":"):
			format = append(format, piece{header: name})
		case kind == "%" && slices.Contains(known, strings.ToLower(name)):
			format = append(format, piece{variable: strings.ToLower(name)})
		default:
			return nil, exit.Usagef("-w: %s is not supported", found)
		}
	}
	return append(format, piece{text: text[done:]}), nil
}

// Print writes the format out, for a run that has ended as r says. Each
// stretch for one stream is one write, so that runs in parallel do not mix.
func (f Format) Print(r *Result) error {
	dst, variables := os.Stdout, r.variables()
	streams := map[string]*os.File{"stdout": os.Stdout, "stderr": os.Stderr}
	var text strings.Builder
	for _, p := range f {
		var value string
		switch p.variable {
		case "":
			value = r.header().Get(p.header)
		case "stdout", "stderr":
			if next := streams[p.variable]; next != dst {
				if err := write(dst, text.String()); err != nil {
					return err
				}
				text.Reset()
				dst = next
			}
		case "onerror":
			if r.Err == nil {
				return write(dst, text.String())
			}
		case "json":
			value = toJSON(variables)
		case "header_json":
			header := map[string][]string{}
			for name, values := range r.header() {
				header[strings.ToLower(name)] = values
			}
			value = toJSON(header)
		default:
			value = variables[p.variable].text
		}
		if console.IsTerminal(dst) {
			value = console.Printable(value)
		}
		text.WriteString(p.text + value)
	}
	return write(dst, text.String())
}

func write(dst *os.File, text string) error {
	if text == "" {
		return nil
	}
	if _, err := dst.WriteString(text); err != nil {
		return output.WriteFailure(err)
	}
	return nil
}

func toJSON[T value | []string](object map[string]T) string {
	text, _ := json.Marshal(object) // neither type can fail
	return string(text)
}
