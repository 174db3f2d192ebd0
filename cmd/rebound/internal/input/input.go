// Package input opens the files that flags name. Its errors are usage errors
// that begin with the flag.
package input

import (
	"bytes"
	"io"
	"os"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

// Open opens a file, or standard input for "-". It stays open until the exit.
func Open(flag, path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, exit.CurlRead.Mark(exit.Usagef("%s: %s is a directory", flag, path))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, exit.CurlRead.Mark(exit.Usagef("%s: %v", flag, err))
	}
	return file, nil
}

// Text returns the text of a file of at most the given size in MiB.
func Text(flag, path string, mebibytes int) (string, error) {
	file, err := Open(flag, path)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(file, int64(mebibytes)<<20+1))
	switch {
	case err != nil:
		return "", exit.Usagef("%s: %v", flag, err)
	case len(text) > mebibytes<<20:
		return "", exit.Usagef("%s: %s is larger than %d MiB", flag, path, mebibytes)
	case bytes.IndexByte(text, 0) >= 0:
		return "", exit.Usagef("%s: %s is in UTF-16 or is not text; save it as UTF-8", flag, path)
	}
	return strings.TrimPrefix(string(text), "\ufeff"), nil
}
