package replay

import (
	"errors"
	"hash/crc32"
	"io"
	"sync"
)

var (
	errChanged   = errors.New("the request body is not what it was on an earlier attempt")
	errShortened = errors.New("the request body is shorter than it was on an earlier attempt")
	errTooShort  = errors.New("the request body is shorter than its ContentLength")
	errTooLong   = errors.New("the request body is longer than its ContentLength")
)

// An original is what has been seen of a body that is read anew for each
// attempt, by seeking or from GetBody. A reading that differs from it fails
// before its last bytes, so the server never has a whole request of them.
type original struct {
	declared int64 // the request's ContentLength, if it is positive

	mu    sync.Mutex // a hedge, or a signer, reads beside the attempt
	seen  prefix
	ended bool // the body ended after seen
}

// A prefix stands for the first bytes of a body.
type prefix struct {
	size int64
	sum  uint32
}

func (x *prefix) add(p []byte) {
	castagnoli := crc32.MakeTable(crc32.Castagnoli) // made once; the CPU has an instruction for this one
	x.size, x.sum = x.size+int64(len(p)), crc32.Update(x.sum, castagnoli, p)
}

// read goes on with a reading that has got as far as at.
func (o *original) read(at *prefix, p []byte, read func([]byte) (int, error)) (int, error) {
	left, known := o.left(at)
	if known {
		// A file may have grown, but every attempt sends the same bytes.
		if left <= 0 {
			return 0, io.EOF
		}
		p = p[:min(int64(len(p)), left)]
	}
	n, err := read(p)
	if end := at.size + int64(n); o.declared > 0 && !known {
		switch {
		case end > o.declared:
			return 0, errTooLong
		case end < o.declared && err == io.EOF:
			return 0, errTooShort
		case end == o.declared && err == nil:
			// HTTP/1.1 would send this much of a longer body as a valid request.
			if err = wantEOF(read); err != io.EOF {
				return 0, err
			}
		}
	}
	if differs := o.compare(at, p[:n], err == io.EOF); differs != nil {
		return 0, differs
	}
	return n, err
}

func (o *original) left(at *prefix) (n int64, known bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.seen.size - at.size, o.ended
}

func wantEOF(read func([]byte) (int, error)) error {
	for one := make([]byte, 1); ; {
		if n, err := read(one); n > 0 {
			return errTooLong
		} else if err != nil {
			return err
		}
	}
}

// compare adds p to a reading, checks that against what was seen, and keeps what is new.
func (o *original) compare(at *prefix, p []byte, eof bool) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	old := min(int64(len(p)), o.seen.size-at.size)
	switch at.add(p[:old]); {
	case at.size < o.seen.size && eof:
		return errShortened
	case at.size < o.seen.size:
		return nil
	case *at != o.seen || o.ended && old < int64(len(p)):
		return errChanged
	}
	at.add(p[old:])
	o.seen, o.ended = *at, o.ended || eof
	return nil
}
