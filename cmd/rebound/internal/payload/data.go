// Package payload makes the body of a request, whole and ready to be sent any
// number of times. A pipe is read to its end first: a slow producer then trips
// no timeout, and a server never gets the start of a body that has no end.
package payload

import (
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/input"
	"github.com/rebound/rebound/cmd/rebound/internal/spool"
)

// A Kind is the flag that a Part was given with.
type Kind string

// The kinds of Part.
const (
	Plain   Kind = "-d"
	Binary  Kind = "--data-binary"
	Raw     Kind = "--data-raw"
	Encoded Kind = "--data-urlencode"
	JSON    Kind = "--json"
	Upload  Kind = "-T"
)

// A Part is the value of one flag that gives data.
type Part struct {
	Kind Kind
	Text string
}

// source takes the part's text apart. Only --data-urlencode has a name.
func (p Part) source() (name, value string, isFile bool) {
	switch p.Kind {
	case Raw:
		return "", p.Text, false
	case Upload:
		return "", p.Text, true
	case Encoded:
		if name, value, ok := strings.Cut(p.Text, "="); ok {
			return name, value, false
		}
		if name, path, ok := strings.Cut(p.Text, "@"); ok {
			return name, path, true
		}
	}
	value, isFile = strings.CutPrefix(p.Text, "@")
	return "", value, isFile
}

// Join returns the body that the parts make together. It is kept in store,
// unless it is one large file.
func Join(parts []Part, store *spool.Spool) (*io.SectionReader, error) {
	for i, part := range parts {
		name, value, isFile := part.source()
		var src io.Reader = strings.NewReader(value)
		if isFile {
			file, err := input.Open(string(part.Kind), value)
			if err != nil {
				return nil, err
			}
			if whole, ok := inPlace(file); ok && len(parts) == 1 && part.Kind != Plain && part.Kind != Encoded {
				return whole, nil
			}
			src = file
		}
		prefix, dst := "", io.Writer(store)
		if i > 0 && part.Kind != JSON {
			prefix = "&"
		}
		if name != "" {
			prefix += name + "="
		}
		switch {
		case part.Kind == Encoded:
			dst = converter{store, url.QueryEscape}
		case part.Kind == Plain && isFile:
			dst = converter{store, strings.NewReplacer("\r", "", "\n", "").Replace}
		}
		_, err := io.WriteString(store, prefix)
		if err == nil {
			_, err = io.Copy(dst, src)
		}
		if err != nil {
			return nil, exit.CurlRead.Mark(fmt.Errorf("%s: %w", part.Kind, err))
		}
	}
	return store.Reader(), nil
}

// A converter passes what is written through a function that works byte by byte.
type converter struct {
	w       io.Writer
	convert func(string) string
}

func (c converter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(c.w, c.convert(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}
