package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func open(t *testing.T, path string) *Journal {
	t.Helper()
	j, err := Open(path)
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "journal")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// states opens a journal, and returns the states of the items, one for each letter.
func states(t *testing.T, path, items string) string {
	t.Helper()
	j := open(t, path)
	var got []byte
	for _, item := range []byte(items) {
		got = append(got, byte(j.Next([]byte{item}).State()))
	}
	must(t, j.Close())
	return string(got)
}

// written returns a journal that gave each item, a letter, its state.
func written(t *testing.T, items, states string) string {
	path := saved(t, "")
	j := open(t, path)
	for i, item := range []byte(items) {
		must(t, j.Next([]byte{item}).Note(State(states[i])))
	}
	must(t, j.Close())
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestItemsAreKnownByContentAndCount(t *testing.T) {
	path := saved(t, written(t, "abac", "+??-"))
	if got, want := states(t, path, "dcbaaa"), "--?+?-"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAJournalCutAnywhereGoesOn(t *testing.T) {
	whole := written(t, "abc", "+?+")
	size := len(record(Done, key{}))
	for cut := range len(whole) + 1 {
		for _, zeros := range []int{0, 5000} {
			if zeros > 0 && cut < len(header) { // the header is synced by itself
				continue
			}
			path := saved(t, whole[:cut]+strings.Repeat("\x00", zeros))
			j := open(t, path)
			must(t, j.Next([]byte("d")).Note(Done))
			must(t, j.Close())

			kept := max(cut-len(header), 0) / size
			if zeros == 0 { // a record that lacks only its line break counts
				kept = max(cut+1-len(header), 0) / size
			}
			if got, want := states(t, path, "abcd"), "+?+"[:kept]+"---"[kept:]+"+"; got != want {
				t.Fatalf("cut at %d, before %d zeros: got %s, want %s", cut, zeros, got, want)
			}
		}
	}
}

func TestAJournalWithCRLFIsTheSame(t *testing.T) {
	path := saved(t, strings.ReplaceAll(written(t, "ab", "+?"), "\n", "\r\n"))
	if got := states(t, path, "ab"); got != "+?" {
		t.Errorf("got %s", got)
	}
}

func TestWhatCannotBeTrustedIsRefusedAndKept(t *testing.T) {
	whole := written(t, "abc", "+++")
	for content, want := range map[string]string{
		"https://example.com/a\n": "holds something else",
		"x":                       "holds something else",
		strings.Replace(whole, " 1\n", " 2\n", 1):      `version "2"`,
		strings.Replace(whole, "\n+", "\n!", 1):        "line 2 is damaged",
		strings.Replace(whole, "\n+ ", "\n+ 0\n+ ", 1): "line 2 is damaged",
	} {
		path := saved(t, content)
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
		if after, _ := os.ReadFile(path); string(after) != content {
			t.Errorf("%q became %q", content, after)
		}
	}
}

// A slowDisk takes its time to sync, and loses what was written after that began.
type slowDisk struct {
	mu              sync.Mutex
	cached, durable string
	syncs           int
	failure         error
}

func (d *slowDisk) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cached += string(p)
	return len(p), nil
}

func (d *slowDisk) Sync() error {
	d.mu.Lock()
	cached := d.cached
	d.mu.Unlock()
	time.Sleep(10 * time.Millisecond)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.durable, d.syncs = cached, d.syncs+1
	return d.failure
}

func (d *slowDisk) Close() error { return nil }

func onDisk(t *testing.T, disk *slowDisk) *Journal {
	j := open(t, saved(t, ""))
	must(t, j.file.Close())
	j.file = disk
	return j
}

func TestWritesAreDurableAndShareTheirSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := new(slowDisk)
		j := onDisk(t, disk)
		var all sync.WaitGroup
		for i := range 500 {
			e := j.Next(fmt.Append(nil, i))
			all.Go(func() {
				time.Sleep(time.Duration(i) * 100 * time.Microsecond)
				err := e.Note(Sent)
				disk.mu.Lock()
				defer disk.mu.Unlock()
				if err != nil || !strings.Contains(disk.durable, string(record(Sent, e.key))) {
					t.Errorf("item %d could be sent before it was on the disk: %v", i, err)
				}
			})
		}
		all.Wait()
		if disk.syncs > 6 {
			t.Errorf("%d syncs of 10 ms, for writes that came within 50 ms", disk.syncs)
		}
	})
}

func TestAFailedSyncIsNeverForgotten(t *testing.T) {
	disk := &slowDisk{failure: errors.New("I/O error")}
	j := onDisk(t, disk)
	first := j.Next([]byte("a")).Note(Sent)
	disk.failure = nil // as on Linux, where the next sync succeeds without the lost pages
	if second := j.Next([]byte("b")).Note(Sent); first == nil || second == nil || j.Close() == nil {
		t.Errorf("got %v, and then %v", first, second)
	}
}
