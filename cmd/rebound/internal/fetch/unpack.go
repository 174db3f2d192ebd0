package fetch

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/output"
)

// maxCodings bounds the list in a Content-Encoding, as curl does.
const maxCodings = 5

// A packingError is an answer that came whole, and cannot be unpacked.
type packingError struct{ error }

// unpacked undoes the Content-Encoding of a body.
func unpacked(body io.Reader, header http.Header) io.Reader {
	codings := strings.Fields(strings.ReplaceAll(strings.ToLower(strings.Join(header.Values("Content-Encoding"), ",")), ",", " "))
	return &unpacker{packed: bufio.NewReader(body), codings: codings}
}

// An unpacker reads nothing before its first Read, which may be given up on.
type unpacker struct {
	packed  *bufio.Reader
	codings []string
	plain   io.Reader
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	if u.plain == nil {
		err = u.open()
	}
	if err == nil {
		n, err = u.plain.Read(p)
	}
	switch {
	case err == nil || err == io.EOF || errors.As(err, new(output.ReadError)):
		return n, err
	case !errors.Is(err, io.ErrUnexpectedEOF): // that one is a cut which HTTP could not see
		err = packingError{fmt.Errorf("--compressed: cannot unpack the answer: %w", err)}
	}
	return n, output.ReadError{Err: err}
}

func (u *unpacker) open() (err error) {
	if _, err := u.packed.Peek(1); err != nil {
		return err // an empty body is not packed, whatever its header says
	}
	if len(u.codings) > maxCodings {
		return fmt.Errorf("it has more than %d encodings", maxCodings)
	}
	var r io.Reader = u.packed
	for _, coding := range slices.Backward(u.codings) {
		switch coding {
		case "gzip", "x-gzip":
			r, err = gzip.NewReader(r)
		case "deflate":
			r, err = zlib.NewReader(r)
		case "identity", "none":
		default:
			err = fmt.Errorf("its encoding is %.40q, not gzip or deflate", coding)
		}
		if err != nil {
			return err
		}
	}
	u.plain = r
	return nil
}
