package journal

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const (
	title   = "rebound journal "
	version = "1"
	header  = title + version + "\n"

	// maxLine bounds a line. It is far more than a record, since a loss of power
	// can leave the end of a file filled with zeros.
	maxLine = 64 << 20
)

func record(state State, k key) []byte {
	return append(hex.AppendEncode([]byte{byte(state), ' '}, k[:]), '\n')
}

func parseRecord(line []byte) (state State, k key, ok bool) {
	if len(line) != 2+hex.EncodedLen(len(k)) || line[1] != ' ' {
		return 0, k, false
	}
	_, err := hex.Decode(k[:], line[2:])
	state = State(line[0])
	return state, k, err == nil && (state == Todo || state == Sent || state == Done)
}

// load returns the states in f, and leaves it ready for more records.
func load(f *os.File) (map[key]State, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(io.LimitReader(f, info.Size()))
	lines.Buffer(nil, maxLine)
	var read int64
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		read += int64(n)
		return n, line, err
	})

	lines.Scan()
	switch theirs, ours := strings.CutPrefix(lines.Text(), title); {
	case lines.Err() != nil:
		return nil, lines.Err()
	case info.Size() < int64(len(header)) && strings.HasPrefix(header, lines.Text()): // it is new, or was torn at birth
		return nil, create(f, info.Size())
	case !ours:
		return nil, errors.New("the file holds something else; name a new one")
	case theirs != version:
		return nil, fmt.Errorf("it has version %.20q, and this rebound reads version %s", theirs, version)
	}

	states := map[key]State{}
	for number, whole := 2, read; lines.Scan(); number, whole = number+1, read {
		state, k, ok := parseRecord(lines.Bytes())
		switch {
		case ok:
			states[k] = state
		case read < info.Size(): // to skip it could be to send a write twice
			return nil, fmt.Errorf("line %d is damaged; without that line, one item may be sent again", number)
		default: // a torn record was never durable, so nothing was sent on its word
			return states, os.Truncate(f.Name(), whole)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	return states, endLine(f, info.Size())
}

func create(f *os.File, size int64) error {
	if size > 0 {
		if err := os.Truncate(f.Name(), 0); err != nil {
			return err
		}
	}
	if _, err := f.WriteString(header); err != nil {
		return err
	}
	// The file's name has to last too. Not every system can sync a directory.
	if dir, err := os.Open(filepath.Dir(f.Name())); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
	return f.Sync()
}

// endLine completes a last record that lacks only its line break.
func endLine(f *os.File, size int64) error {
	last := make([]byte, 1)
	_, err := f.ReadAt(last, size-1)
	if err == nil && last[0] != '\n' {
		_, err = f.WriteString("\n")
	}
	return err
}
