package output

import "io"

// memory holds the start of an answer.
type memory struct {
	limit int
	data  []byte // a byte past the limit shows that there was more
}

// Memory returns a Destination that keeps up to limit bytes, and reads no further.
func Memory(limit int) *Destination { return &Destination{memory: &memory{limit: limit}} }

func (m *memory) receive(src io.Reader) (err error) {
	if m.data, err = io.ReadAll(io.LimitReader(src, int64(m.limit)+1)); err != nil {
		m.data = nil
	}
	return err
}

// Kept returns what a Destination from Memory last received without an error, or nil.
func (d *Destination) Kept() (data []byte, truncated bool) {
	m := d.memory
	if m == nil {
		return nil, false
	}
	return m.data[:min(len(m.data), m.limit)], len(m.data) > m.limit
}
