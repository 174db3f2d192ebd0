package replay

const chunkSize = 32 << 10

// A buffer is a copy of the bytes read so far. It grows in chunks, so that it
// takes no more memory than it holds, where a slice would double.
type buffer struct {
	chunks [][]byte
	size   int64
}

func (b *buffer) write(p []byte) {
	for len(p) > 0 {
		i, offset := b.size/chunkSize, int(b.size%chunkSize)
		switch {
		case b.size == 0:
			b.chunks = append(b.chunks, nil) // most bodies are small, so the first grows by append
		case offset == 0:
			b.chunks = append(b.chunks, make([]byte, 0, chunkSize))
		}
		n := min(len(p), chunkSize-offset)
		b.chunks[i] = append(b.chunks[i], p[:n]...)
		b.size += int64(n)
		p = p[n:]
	}
}

// readAt copies some of the bytes at pos, and none if pos is past the end.
func (b *buffer) readAt(p []byte, pos int64) int {
	if pos >= b.size {
		return 0
	}
	return copy(p, b.chunks[pos/chunkSize][pos%chunkSize:])
}
