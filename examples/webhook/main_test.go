package main

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/riverqueue/river/rivertype"
)

func awaitDelivered(t *testing.T, q *queue, n int) {
	t.Helper()
	eventually(t, "all are delivered", func() bool { return countJobs(t, q, rivertype.JobStateCompleted) == n })
}

// Most of this test's time is River waiting out the dead worker's lease.
func TestKilledWorkerLosesNothing(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, db string) {
		const inFlight = 3
		e := newEndpoint(t, func(n int, _ http.ResponseWriter, r *http.Request) {
			if n <= inFlight {
				<-r.Context().Done()
			}
		})
		withIdleQueue(t, db, func(q *queue) {
			var ids []string
			for range inFlight {
				ids = append(ids, enqueue(t, q, e.url))
			}
			victim := shell{db: db}.start(t, "work")
			eventually(t, "all are in flight", func() bool { return len(e.arrivals()) == inFlight })
			check(t, victim.Process.Kill())
			victim.wait()
			if n := countJobs(t, q, rivertype.JobStateRunning); n != inFlight {
				t.Fatalf("the worker died holding %d deliveries, want %d", n, inFlight)
			}

			later := enqueue(t, q, e.url)
			// The shorter budget brings the rescue forward.
			shell{db: db, env: []string{"WEBHOOK_TEST_BUDGET=4s"}}.start(t, "work")
			awaitDelivered(t, q, inFlight+1)
			e.wantIDs(t, slices.Concat(ids, ids, []string{later})...)
		})
	})
}

func TestTerminatedWorkerFinishesItsTry(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	t.Parallel()
	signalled := make(chan struct{})
	e := newEndpoint(t, func(_ int, _ http.ResponseWriter, r *http.Request) {
		select {
		case <-signalled:
			time.Sleep(500 * time.Millisecond) // a worker that did not wait would be gone by now
		case <-r.Context().Done():
		}
	})
	db := newSQLite(t)
	withIdleQueue(t, db, func(q *queue) {
		id := enqueue(t, q, e.url)
		worker := shell{db: db}.start(t, "work")
		eventually(t, "it is in flight", func() bool { return len(e.arrivals()) == 1 })
		check(t, worker.Process.Signal(syscall.SIGTERM))
		close(signalled)
		worker.output(t)
		if countJobs(t, q, rivertype.JobStateCompleted) != 1 {
			t.Error("the delivery was not recorded")
		}
		e.wantIDs(t, id)
	})
}

func TestProcessesThatStartTogetherDeliverEachOnce(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, db string) {
		e := newEndpoint(t, always(http.StatusOK))
		sh := shell{db: db, stdin: testPayload}
		var senders []*process
		for range 3 {
			sh.start(t, "work")
			senders = append(senders, sh.start(t, "send", e.url))
		}
		var ids []string
		for _, p := range senders {
			ids = append(ids, p.output(t))
		}
		withIdleQueue(t, db, func(q *queue) {
			for range 30 {
				ids = append(ids, enqueue(t, q, e.url))
			}
			awaitDelivered(t, q, len(ids))
		})
		e.wantIDs(t, ids...)
	})
}

func TestSendWorkDeadReplay(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, db string) {
		var mended atomic.Bool
		e := newEndpoint(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
			if !mended.Load() {
				w.WriteHeader(http.StatusGone)
			}
		})
		sh := shell{db: db, stdin: testPayload}
		id := sh.start(t, "send", e.url).output(t)
		sh.start(t, "work")

		var dead string
		eventually(t, "there is a dead letter", func() bool {
			dead = sh.start(t, "dead").output(t)
			return dead != ""
		})
		if want := "^" + id + `\t[-\dT:]{19}Z\t1\t127\.0\.0\.1:\d+\tpermanent: status 410$`; !regexp.MustCompile(want).MatchString(dead) {
			t.Errorf("dead printed %q, want %s", dead, want)
		}

		mended.Store(true)
		sh.start(t, "replay", id).output(t)
		withIdleQueue(t, db, func(q *queue) { awaitDelivered(t, q, 1) })
		if dead := sh.start(t, "dead").output(t); dead != "" {
			t.Errorf("still dead: %q", dead)
		}
		e.wantIDs(t, id, id)
	})
}

func TestDefaultDatabaseIsAPrivateFile(t *testing.T) {
	t.Parallel()
	p := shell{stdin: `"` + strings.Repeat("x", maxPayload-2) + `"`}.start(t, "send", unusedURL)
	p.output(t)
	info, err := os.Stat(filepath.Join(p.Dir, "webhook.db"))
	check(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("its mode is %v", info.Mode())
	}
}

func TestBadInputIsNamedAndStoresNothing(t *testing.T) {
	t.Parallel()
	const url = "http://127.0.0.1/hunter2"
	for _, c := range []struct {
		shell
		args   []string
		status int
		want   string
	}{
		{shell{}, []string{"sned", url}, 2, "Usage:"},
		{shell{}, []string{"replay"}, 2, "Usage:"},
		{shell{}, []string{"send", url}, 1, "not JSON"},
		{shell{stdin: "{} {}"}, []string{"send", url}, 1, "not JSON"},
		{shell{stdin: strings.Repeat("1", maxPayload+1)}, []string{"send", url}, 1, "over 1048576 bytes"},
		{shell{stdin: "{}"}, []string{"send", "ftp://127.0.0.1/hunter2"}, 1, "http://"},
		{shell{stdin: "{}"}, []string{"send", "http:///hunter2"}, 1, "no host"},
		{shell{stdin: "{}"}, []string{"send", "http://127.0.0.1:65536/hunter2"}, 1, "port"},
		{shell{stdin: "{}"}, []string{"send", url + "\r\nX: y"}, 1, "malformed"},
		{shell{stdin: "{}"}, []string{"send", url + "?a=b c"}, 1, "malformed"},
		{shell{env: []string{"WEBHOOK_SECRET="}}, []string{"work"}, 1, "WEBHOOK_SECRET"},
		{shell{env: []string{"WEBHOOK_SECRET=hunter2!"}}, []string{"work"}, 1, "WEBHOOK_SECRET"},
		{shell{env: []string{"WEBHOOK_SECRET=whsec_hunter2A"}}, []string{"work"}, 1, "at least 24 bytes, and has 6"},
		{shell{db: "mysql://u:hunter2@127.0.0.1/db"}, []string{"dead"}, 1, "WEBHOOK_DB"},
		{shell{db: "host=127.0.0.1 password=hunter2"}, []string{"dead"}, 1, "WEBHOOK_DB"},
		{shell{db: "postgres://u:hunter2@127.0.0.1:port/db"}, []string{"dead"}, 1, "WEBHOOK_DB"},
		{shell{db: "missing/webhook.db"}, []string{"dead"}, 1, "creating the database"},
		{shell{db: newSQLite(t)}, []string{"replay", "msg_\x1b'"}, 1, `no dead letter has the id "msg_\x1b'"`},
	} {
		p := c.start(t, c.args...)
		if status := p.wait(); status != c.status || !strings.Contains(p.stderr.String(), c.want) {
			t.Errorf("webhook %q: status %d and %q, want %d and %q", c.args, status, p.stderr.String(), c.status, c.want)
		}
		if files := p.files(t); len(files) != 0 || p.stdout.Len() != 0 {
			t.Errorf("webhook %q left %q and printed %q", c.args, files, p.stdout.String())
		}
	}
}

func TestDemonstration(t *testing.T) {
	t.Parallel()
	p := shell{}.start(t)
	out := p.output(t)
	for text, want := range map[string]int{
		"receiver applied the event":   2,
		"receiver dropped a duplicate": 1,
		"msg=delivered":                2,
		"\tpermanent: status 404\n":    1,
		"\tout of tries: status 500\n": 1,
	} {
		if got := strings.Count(out, text); got != want {
			t.Errorf("%q appears %d times, want %d", text, got, want)
		}
	}
	if files := p.files(t); len(files) != 0 {
		t.Errorf("it left %q", files)
	}
}
