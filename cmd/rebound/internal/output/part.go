package output

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// The waits between checkpoints double, so that a run that is killed early still
// gets further, and a long one seldom syncs.
const (
	firstCheckpoint = 20 * time.Millisecond
	maxCheckpoint   = 2 * time.Second
)

// A Part is a pending file that outlives a failed run. Beside it is a record of
// what it holds, which counts only bytes that have been synced: after a power
// loss, a file can have its full length and the wrong content.
type Part struct {
	target string
	stem   string // of the names of its files
	lock   lockFile

	file   *pendingFile // nil if there is none
	stored *os.File     // the record; nil if the file is not worth keeping
	record record
}

// claimPart takes over what an earlier run left for target, if that is sound,
// and else removes it.
func claimPart(target string) (_ *Part, err error) {
	// A hash, since the name may already be as long as names get.
	dir, name := filepath.Split(target)
	sum := sha256.Sum256([]byte(name))
	p := &Part{target: target, stem: fmt.Sprintf("%s.rebound-%x", dir, sum[:12])}
	if p.lock, err = lock(p.stem + ".lock"); err != nil {
		return nil, err
	}
	if !p.load() {
		if err := p.Drop(); err != nil {
			p.lock.release()
			return nil, err
		}
	}
	return p, nil
}

func (p *Part) dataPath() string   { return p.stem + ".part" }
func (p *Part) recordPath() string { return p.stem + ".record" }

func (p *Part) load() (ok bool) {
	var err error
	if p.stored, err = reopen(p.recordPath()); err != nil {
		return false
	}
	data, err := io.ReadAll(io.LimitReader(p.stored, maxRecord))
	if p.record, ok = decodeRecord(data); err != nil || !ok {
		return false
	}
	file, err := reopen(p.dataPath())
	if err != nil {
		return false
	}
	p.file = &pendingFile{file, p.target}
	p.file.inherit()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || size < p.record.Size || file.Truncate(p.record.Size) != nil {
		return false
	}
	_, err = file.Seek(p.record.Size, io.SeekStart)
	return err == nil
}

// reopen opens a file of an earlier run. Anybody can work out its name, and so
// put a link or a file of their own there.
func reopen(path string) (*os.File, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if !ours(path, info) {
		return nil, fs.ErrPermission
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// Held returns the bytes that a download can go on from, or nil, and their
// label. p may be nil.
func (p *Part) Held() (*io.SectionReader, Label) {
	if p == nil || p.stored == nil {
		return nil, Label{}
	}
	size, err := p.file.Seek(0, io.SeekCurrent)
	if err != nil || size == 0 {
		return nil, Label{}
	}
	return io.NewSectionReader(p.file, 0, size), p.record.Label
}

// begin replaces what p holds with an empty file.
func (p *Part) begin() (*pendingFile, error) {
	err := p.Drop()
	if err == nil {
		p.file, err = createPending(p.dataPath(), p.target)
	}
	return p.file, err
}

// Keep makes a file that has just been begun outlive the run.
func (p *Part) Keep(label Label) (err error) {
	p.record = record{Label: label}
	if p.stored, err = os.OpenFile(p.recordPath(), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return WriteFailure(err)
	}
	return nil
}

// receiving makes checkpoints until done is called, which makes the last.
func (p *Part) receiving() (done func() error) {
	if p == nil || p.stored == nil {
		return func() error { return nil }
	}
	stop, result := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for wait, last := firstCheckpoint, false; !last; wait = min(2*wait, maxCheckpoint) {
			select {
			case <-time.After(wait):
			case <-stop:
				last = true
			}
			if err == nil { // a failed sync is reported once, and the next one may pass
				err = p.checkpoint()
			}
		}
		result <- err
	}()
	return func() error {
		close(stop)
		err := <-result
		if err != nil {
			_ = p.Drop()
		}
		return err
	}
}

// checkpoint does not sync the record, since an older one is just as true. The
// new one is never shorter, so it covers the old.
func (p *Part) checkpoint() error {
	info, err := p.file.Stat()
	if err != nil || info.Size() == p.record.Size {
		return err
	}
	if err := p.file.Sync(); err != nil {
		return err
	}
	p.record.Size = info.Size()
	_, err = p.stored.WriteAt(p.record.encode(), 0)
	return err
}

// Drop removes the file and its record. p may be nil.
func (p *Part) Drop() error {
	if p == nil {
		return nil
	}
	var err error
	if p.stored != nil {
		// Or a power loss could bring this record back beside another file.
		err = errors.Join(p.stored.Truncate(0), p.stored.Sync())
	}
	p.closeFiles()
	return cmp.Or(err, remove(p.recordPath()), remove(p.dataPath()))
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p *Part) closeFiles() {
	_ = p.stored.Close()
	if p.file != nil {
		_ = p.file.Close()
	}
	p.stored, p.file = nil, nil
}

// release leaves the files to the next run, if it can go on from them.
func (p *Part) release() {
	if held, _ := p.Held(); held == nil {
		_ = p.Drop()
	}
	p.closeFiles()
	p.lock.release()
}
