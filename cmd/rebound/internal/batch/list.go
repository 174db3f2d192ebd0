package batch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

// maxLine bounds an item's line.
const maxLine = 16 << 20

// A line is one that should hold an item.
type line struct {
	number int
	text   []byte // trimmed; valid until the next line is read
	err    error  // why there is no text
}

// A list is the input, which is read as a stream.
type list struct {
	name    string
	in      *bufio.Reader
	text    []byte
	afterCR bool
	err     error // why the lines ended early
}

func newList(name string, in io.Reader) *list {
	return &list{name: name, in: bufio.NewReaderSize(in, 64<<10)}
}

// lines leaves out empty lines and comments.
func (l *list) lines() iter.Seq[line] {
	return func(yield func(line) bool) {
		if start, _ := l.in.Peek(2); bytes.IndexByte(start, 0) >= 0 || string(start) == "\xff\xfe" || string(start) == "\xfe\xff" {
			l.err = exit.Usagef("%s is in UTF-16 or is not text; save it as UTF-8", l.name)
			return
		}
		for number, ended := 1, false; !ended; number++ {
			err := l.read()
			if ended = err != nil; ended && err != io.EOF { // what it has read may be half an item
				l.err = fmt.Errorf("cannot read %s: %w", l.name, exit.WithoutPath(err))
				return
			}
			// Lists that were joined have a byte order mark at each seam.
			text := bytes.TrimSpace(bytes.TrimPrefix(l.text, []byte("\ufeff")))
			next := line{number: number}
			switch {
			case bytes.HasPrefix(text, []byte("#")):
				continue
			case len(l.text) > maxLine:
				next.err = errors.New("the line is longer than 16 MiB")
			case len(text) == 0:
				continue
			case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
				next.err = errors.New("the line is not text in UTF-8; save the list as that")
			default:
				next.text = text
			}
			if !yield(next) {
				return
			}
		}
	}
}

// read puts the next line in text, or as much as shows that it is too long. A
// line ends in LF, CRLF or CR.
func (l *list) read() error {
	for l.text = l.text[:0]; ; {
		if _, err := l.in.Peek(1); err != nil {
			return err
		}
		chunk, _ := l.in.Peek(l.in.Buffered())
		end := bytes.IndexAny(chunk, "\r\n")
		restOfCRLF := l.afterCR && chunk[0] == '\n'
		l.afterCR = end >= 0 && chunk[end] == '\r'
		taken := len(chunk)
		if end >= 0 {
			chunk, taken = chunk[:end], end+1
		}
		l.text = append(l.text, chunk[:min(len(chunk), maxLine+1-len(l.text))]...)
		_, _ = l.in.Discard(taken)
		if end >= 0 && !restOfCRLF {
			return nil
		}
	}
}
