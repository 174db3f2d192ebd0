// Package journal remembers how far a batch has come, across a kill or a loss
// of power.
//
// The file is text. Its first line is "rebound journal 1". Each other line is a
// state, a space and an item's key in hex, and an item's last line counts. Lines
// are only ever added: one for an item that is done, and two at most for each
// attempt of a plain write.
package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/gofrs/flock"

	"github.com/rebound/rebound/cmd/rebound/internal/exit"
)

// A State is what is known of an item.
type State byte

// The states, as they are written.
const (
	Todo State = '-' // it was never sent, or the server turned it down
	Sent State = '?' // it is a plain write, whose outcome is not known
	Done State = '+'
)

// A key stands for an item, and tells nothing about it.
type key [16]byte

// A Journal is safe for concurrent use. Once a write has failed, all do.
type Journal struct {
	path string
	lock *flock.Flock
	file file

	earlier map[key]State  // as the file had it
	seen    map[key]uint32 // how many items of each content this run has had

	mu              sync.Mutex
	written, synced int64 // in records
	syncing         bool
	syncEnded       sync.Cond
	err             error
}

type file interface {
	Write([]byte) (int, error)
	Sync() error
	Close() error
}

// Open opens or creates the journal at path, and keeps other processes out of it.
func Open(path string) (*Journal, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{path: path, lock: flock.New(path), file: f, seen: map[key]uint32{}}
	j.syncEnded.L = &j.mu
	if runtime.GOOS == "windows" { // where a lock on the file would keep our own handle out
		j.lock = flock.New(path + ".lock")
	}
	switch locked, lockErr := j.lock.TryLock(); {
	case lockErr != nil:
		err = lockErr
	case !locked:
		err = errors.New("another process is using it")
	default:
		j.earlier, err = load(f)
	}
	if err != nil {
		_, _ = f.Close(), j.lock.Close()
		return nil, j.named(err)
	}
	return j, nil
}

// Close makes all that was noted durable.
func (j *Journal) Close() error {
	defer j.lock.Close()
	defer j.file.Close()
	return j.sync()
}

// An Entry is one item's place in a Journal. A nil Entry notes nothing.
type Entry struct {
	journal *Journal
	key     key
	state   State
}

// Next returns the entry of the next item with this content, so that two equal
// lines are two items. It is for one goroutine. A nil Journal has nil entries.
func (j *Journal) Next(content []byte) *Entry {
	if j == nil {
		return nil
	}
	first := keyOf(content, 0)
	e := &Entry{journal: j, key: keyOf(first[:], j.seen[first]), state: Todo}
	j.seen[first]++
	if state, ok := j.earlier[e.key]; ok {
		e.state = state
	}
	return e
}

func keyOf(content []byte, n uint32) key {
	h := sha256.New()
	h.Write(content)
	h.Write(binary.BigEndian.AppendUint32(nil, n))
	return key(h.Sum(nil))
}

// State returns what was last noted, in this run or an earlier one.
func (e *Entry) State() State {
	if e == nil {
		return Todo
	}
	return e.state
}

// Note records a new state. For Sent it returns once that is on the disk. The
// others need not be: without them, a write is only reported as unknown.
func (e *Entry) Note(state State) error {
	if e == nil || e.state == state {
		return nil
	}
	if err := e.journal.write(record(state, e.key)); err != nil {
		return err
	}
	if e.state = state; state == Sent {
		return e.journal.sync()
	}
	return nil
}

func (j *Journal) write(record []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil {
		_, err := j.file.Write(record)
		j.written, j.err = j.written+1, j.named(err)
	}
	return j.err
}

// sync waits until all that has been written is on the disk. Those that come
// during one sync of the file share the next.
func (j *Journal) sync() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for mine := j.written; j.err == nil && j.synced < mine; {
		if j.syncing {
			j.syncEnded.Wait()
			continue
		}
		covered := j.written
		j.syncing = true
		j.mu.Unlock()
		err := j.file.Sync()
		j.mu.Lock()
		j.syncing, j.synced = false, covered
		if err != nil {
			j.err = j.named(err)
		}
		j.syncEnded.Broadcast()
	}
	return j.err
}

func (j *Journal) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the journal %s: %w", j.path, exit.WithoutPath(err))
}
