package resume

import (
	"bytes"
	"hash/maphash"
	"io"
)

const (
	headSize  = 64
	blockSize = 1 << 10 // whole arrays hash faster than a maphash.Hash does
)

var seed = maphash.MakeSeed()

// A digest remembers delivered bytes, in constant memory, well enough to tell
// early that another body differs: their start as it is, and a 64-bit hash at
// each doubling of the length.
type digest struct {
	size  int64
	sum   uint64 // of the whole blocks
	head  [headSize]byte
	marks [40]uint64 // the hash at 2×headSize bytes, at 4×headSize, and so on
	used  int        // of marks
	tail  [blockSize]byte
}

func (d *digest) write(p []byte) {
	if d.size < headSize {
		copy(d.head[d.size:], p)
	}
	for d.used < len(d.marks) {
		gap := 2*headSize<<d.used - d.size
		if gap > int64(len(p)) {
			break
		}
		d.absorb(p[:gap])
		d.marks[d.used], p = d.hash(), p[gap:]
		d.used++
	}
	d.absorb(p)
}

// absorb gives the same result however the bytes are split among its calls.
func (d *digest) absorb(p []byte) {
	filled := int(d.size % blockSize)
	d.size += int64(len(p))
	if filled > 0 {
		n := copy(d.tail[filled:], p)
		if p = p[n:]; filled+n < blockSize {
			return
		}
		d.sum = chain(d.sum, maphash.Comparable(seed, d.tail))
	}
	for ; len(p) >= blockSize; p = p[blockSize:] {
		d.sum = chain(d.sum, maphash.Comparable(seed, [blockSize]byte(p)))
	}
	copy(d.tail[:], p)
}

func (d *digest) hash() uint64 {
	return chain(d.sum, maphash.Bytes(seed, d.tail[:d.size%blockSize]))
}

// chain is one-to-one in each argument, so a block that differs stays visible,
// and it depends on their order.
func chain(sum, next uint64) uint64 { return (sum^sum>>32)*0x9e3779b97f4a7c15 + next }

// skip reads as many bytes of body as d has seen, and stops as soon as it can
// tell that they are others.
func (d *digest) skip(body io.Reader) (int64, error) {
	again := &comparison{want: d}
	n, err := io.CopyN(again, body, d.size)
	if err == nil && again.hash() != d.hash() {
		err = errContent
	}
	return n, err
}

type comparison struct {
	digest
	want *digest
}

func (c *comparison) Write(p []byte) (int, error) {
	c.write(p)
	head := min(c.size, headSize)
	if !bytes.Equal(c.head[:head], c.want.head[:head]) || c.used > 0 && c.marks[c.used-1] != c.want.marks[c.used-1] {
		return len(p), errContent
	}
	return len(p), nil
}
