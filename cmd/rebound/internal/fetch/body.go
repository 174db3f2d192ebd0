package fetch

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/spool"
)

// A dataKind is the flag that a part of the body was given with.
type dataKind string

const (
	formData   dataKind = "-d"
	binaryData dataKind = "--data-binary"
	jsonData   dataKind = "--json"
	uploadData dataKind = "-T"
)

type dataPart struct {
	kind dataKind
	text string // the data, or @ and a file name
}

// loadBody returns the whole request body, or nil if there is none. A pipe is
// read to its end first: a slow producer then trips no timeout, and a server
// never gets the start of a body that has no end.
func loadBody(o *options, store *spool.Spool) (*io.SectionReader, error) {
	parts := o.data
	if o.upload != "" {
		parts = []dataPart{{uploadData, "@" + o.upload}}
	}
	if len(parts) == 0 {
		return nil, nil
	}
	for i, part := range parts {
		var src io.Reader = strings.NewReader(part.text)
		var dst io.Writer = store
		if path, ok := strings.CutPrefix(part.text, "@"); ok {
			file, err := openInput(string(part.kind), path)
			if err != nil {
				return nil, err
			}
			src = file
			if part.kind == formData {
				dst = lineJoiner{store}
			} else if whole, ok := inPlace(file); ok && len(parts) == 1 {
				return whole, nil
			}
		}
		if i > 0 && part.kind != jsonData {
			src = io.MultiReader(strings.NewReader("&"), src)
		}
		if _, err := io.Copy(dst, src); err != nil {
			return nil, fmt.Errorf("%s: %w", part.kind, err)
		}
	}
	return store.Reader(), nil
}

// openInput opens a file that a flag names. It stays open until the exit.
func openInput(flag, path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, exit.Usagef("%s: %s is a directory", flag, path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, exit.Usagef("%s: %v", flag, err)
	}
	return file, nil
}

// inPlace spares a large file the copy. The size of a small one is not trusted:
// those in /proc and /sys misstate it.
func inPlace(file *os.File) (*io.SectionReader, bool) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() <= spool.MaxMemory {
		return nil, false
	}
	start, err := file.Seek(0, io.SeekCurrent)
	return io.NewSectionReader(unchanged{file, info}, start, max(info.Size()-start, 0)), err == nil
}

// unchanged reads a file for as long as nothing modifies it, so that a server
// never gets a whole body that mixes two versions.
type unchanged struct {
	file *os.File
	was  os.FileInfo
}

func (u unchanged) ReadAt(p []byte, off int64) (int, error) {
	n, err := u.file.ReadAt(p, off)
	if now, statErr := u.file.Stat(); statErr == nil && (now.Size() != u.was.Size() || !now.ModTime().Equal(u.was.ModTime())) {
		return 0, fmt.Errorf("%s changed while it was being sent", u.file.Name())
	}
	return n, err
}

// A lineJoiner drops line breaks, as curl's -d does from a file.
type lineJoiner struct{ w io.Writer }

func (j lineJoiner) Write(p []byte) (int, error) {
	joined := bytes.ReplaceAll(bytes.ReplaceAll(p, []byte("\r"), nil), []byte("\n"), nil)
	if _, err := j.w.Write(joined); err != nil {
		return 0, err
	}
	return len(p), nil
}

// A meteredBody is a request body that can seek, which is how it is replayed.
// With GetBody instead, net/http would resend a POST on its own authority.
type meteredBody struct {
	*io.SectionReader
	report func(position int64)
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.SectionReader.Read(p)
	position, _ := b.Seek(0, io.SeekCurrent)
	b.report(position)
	return n, err
}

func (meteredBody) Close() error { return nil }
