package payload

import (
	"fmt"
	"io"
	"os"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/spool"
)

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
		return 0, exit.CurlRead.Mark(fmt.Errorf("%s changed while it was being sent", u.file.Name()))
	}
	return n, err
}

// A chain reads its sections as if they were one.
type chain []*io.SectionReader

func (c chain) reader() *io.SectionReader {
	var size int64
	for _, section := range c {
		size += section.Size()
	}
	return io.NewSectionReader(c, 0, size)
}

func (c chain) ReadAt(p []byte, off int64) (n int, err error) {
	for _, section := range c {
		if off >= section.Size() {
			off -= section.Size()
			continue
		}
		want := int(min(int64(len(p)-n), section.Size()-off))
		got, err := section.ReadAt(p[n:n+want], off)
		if n += got; got < want {
			return n, err
		}
		if n == len(p) {
			return n, nil
		}
		off = 0
	}
	return n, io.EOF
}
