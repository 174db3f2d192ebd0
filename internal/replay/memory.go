package replay

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"strings"
)

// A memory is a *bytes.Reader, a *bytes.Buffer or a *strings.Reader.
type memory interface {
	io.Reader
	Len() int
}

var nopCloserType = reflect.TypeOf(io.NopCloser(new(bytes.Reader)))

// inMemory returns the reader in a body that http.NewRequest made from bytes, or
// nil. Only reflection can see into io.NopCloser; net/http looks the same way.
func inMemory(rc io.ReadCloser) memory {
	if reflect.TypeOf(rc) != nopCloserType {
		return nil
	}
	switch r := reflect.ValueOf(rc).Field(0).Interface().(type) {
	case *bytes.Reader:
		return r
	case *bytes.Buffer:
		return r
	case *strings.Reader:
		return r
	}
	return nil
}

// small reports whether rc is sent as it is. An in-memory body up to this size
// cannot block or fail, its progress is not worth watching, and wrapping it
// would cost HTTP/1.1 a separate write for the headers.
func small(rc io.ReadCloser) bool {
	const maxUnwrapped = 16 << 10
	m := inMemory(rc)
	return m != nil && m.Len() <= maxUnwrapped || rc == http.NoBody
}

// Unread returns how much is left of a body that was attached unwrapped.
func Unread(rc io.ReadCloser) int64 {
	if m := inMemory(rc); m != nil {
		return int64(m.Len())
	}
	return 0
}

// reread returns the last n bytes of a small body, wherever its reader stands.
// A bytes.Buffer forgets them.
func reread(rc io.ReadCloser, n int64) ([]byte, bool) {
	r, ok := inMemory(rc).(interface {
		io.ReaderAt
		Size() int64
	})
	if !ok {
		return nil, false
	}
	data, err := io.ReadAll(io.NewSectionReader(r, r.Size()-n, n))
	return data, err == nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
