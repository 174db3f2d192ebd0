package resume

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

func TestDigestFindsAnyChangeWithinTwiceItsOffset(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		data := make([]byte, 1+rng.IntN(1<<rng.IntN(15)))
		for i := range data {
			data[i] = byte(rng.IntN(2))
		}
		d := new(digest)
		for piece := range slices.Chunk(data, 1+rng.IntN(3000)) {
			d.write(piece)
		}
		if n, err := d.skip(bytes.NewReader(data)); err != nil || n != int64(len(data)) {
			t.Fatalf("the same %d bytes: skipped %d, then %v", len(data), n, err)
		}
		at := rng.IntN(len(data))
		data[at] ^= 1
		latest := int64(2 * at)
		if at < headSize {
			latest = int64(at + 1)
		}
		if n, err := d.skip(iotest.OneByteReader(bytes.NewReader(data))); !errors.Is(err, ErrMismatch) || n > latest {
			t.Fatalf("byte %d of %d changed: skipped %d, then %v", at, len(data), n, err)
		}
	}
}
