//go:build unix

package redisrebound_test

import (
	"bytes"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

const processes = 4

// A fleet is several processes that share a Redis, and the API that they call.
type fleet struct {
	t     *testing.T
	redis *server

	mu       sync.Mutex
	arrivals []arrival
	hint     time.Duration // if set, the next request of one process is refused with it
	hinted   string        // that process
	refused  time.Time
}

type arrival struct {
	at      time.Time
	process string
	sharing bool // Redis was answering that process
}

// startFleet returns once every process is at work. A call that fails in any
// of them fails the test. The first processes run the given programs, and the rest
// this one.
func startFleet(t *testing.T, programs ...string) *fleet {
	f := &fleet{t: t, redis: startServer(t)}
	api := httptest.NewServer(f)
	t.Cleanup(api.Close)
	self, err := os.Executable()
	must(t, err)
	for i := range processes {
		var stderr bytes.Buffer
		program := self
		if i < len(programs) {
			program = programs[i]
		}
		cmd := exec.Command(program, f.redis.socket(), fmt.Sprintf("%s/?process=%d", api.URL, i))
		cmd.Env, cmd.Stderr = append(os.Environ(), workerEnv+"=1", "GORACE=atexit_sleep_ms=0"), &stderr
		stdin, err := cmd.StdinPipe()
		must(t, err)
		must(t, cmd.Start())
		t.Cleanup(func() {
			_ = stdin.Close()
			if err := cmd.Wait(); err != nil {
				t.Errorf("process %d: %v\n%s", i, err, &stderr)
			}
		})
	}
	f.awaitSharing(true)
	return f
}

func (f *fleet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.arrivals = append(f.arrivals, arrival{time.Now(), r.FormValue("process"), r.FormValue("sharing") == "true"})
	if f.hint > 0 && r.FormValue("process") == f.hinted {
		w.Header().Set("Retry-After", strconv.Itoa(int(f.hint.Seconds())))
		w.WriteHeader(http.StatusTooManyRequests)
		f.hint, f.refused = 0, time.Now()
	}
}

// watch returns a function that lists the arrivals since watch was called.
func (f *fleet) watch() func() []arrival {
	f.mu.Lock()
	defer f.mu.Unlock()
	from := len(f.arrivals)
	return func() []arrival {
		f.mu.Lock()
		defer f.mu.Unlock()
		return slices.Clone(f.arrivals[from:])
	}
}

// awaitSharing returns once every process has done some work with Redis, or without it.
func (f *fleet) awaitSharing(want bool) {
	f.t.Helper()
	since := f.watch()
	await(f.t, fmt.Sprintf("every process to work with sharing=%v", want), func() bool {
		counts := perProcess(slices.DeleteFunc(since(), func(a arrival) bool { return a.sharing != want }))
		return slices.Min(counts) > 2*callers // the first few may be old news
	})
}

func perProcess(arrivals []arrival) []int {
	counts := make([]int, processes)
	for _, a := range arrivals {
		i, _ := strconv.Atoi(a.process)
		counts[i]++
	}
	return counts
}

// next waits for n more requests, and returns them.
func (f *fleet) next(n int) []arrival {
	f.t.Helper()
	since := f.watch()
	await(f.t, "requests", func() bool { return len(since()) >= n })
	return since()[:n]
}

// It is not parallel, since the other fleets would take its CPU.
func TestProcessesShareOneRateFairly(t *testing.T) { startFleet(t).wantOneFairRate() }

func (f *fleet) wantOneFairRate() {
	const watched = 10 * rate
	t := f.t
	f.next(burst)
	arrivals := f.next(watched)

	// The median of many spans, since a busy machine delays single requests.
	var rates []float64
	for i, a := range arrivals[:watched/2] {
		rates = append(rates, watched/2/arrivals[i+watched/2].at.Sub(a.at).Seconds())
	}
	slices.Sort(rates)
	got, counts := rates[len(rates)/2], perProcess(arrivals)
	t.Logf("%.2f requests a second, shared as %v", got, counts)
	if math.Abs(got/rate-1) > 0.05 {
		t.Errorf("the fleet sent %.1f requests a second, want %d within 5%%", got, rate)
	}
	if slices.Min(counts) < watched/processes/2 {
		t.Errorf("the processes sent %v, so one got under half its share", counts)
	}
}

func TestOneRetryAfterPausesEveryProcess(t *testing.T) {
	t.Parallel()
	startFleet(t).wantOnePause(0)
}

// wantOnePause has one process refused with a hint.
func (f *fleet) wantOnePause(process int) {
	const hint = 4 * time.Second
	t := f.t
	f.mu.Lock()
	f.hint, f.hinted = hint, strconv.Itoa(process)
	f.mu.Unlock()
	await(t, "Redis to hear of the pause", f.paused)
	since := f.watch()
	f.awaitSharing(true)

	f.mu.Lock()
	end := f.refused.Add(hint)
	f.mu.Unlock()
	early := perProcess(slices.DeleteFunc(since(), func(a arrival) bool { return a.at.After(end) }))
	t.Logf("requests during the pause: %v", early)
	if slices.Max(early) > callers { // those may have been admitted already
		t.Errorf("the processes sent %v requests during the pause, want at most %d each", early, callers)
	}
}

// paused reports whether Redis holds a pause.
func (f *fleet) paused() bool {
	return slices.ContainsFunc(f.redis.keys(), func(key string) bool {
		pause, _ := f.redis.client.HGet(f.t.Context(), key, "pause").Float64()
		return pause > 0
	})
}

func TestNoCallFailsWithRedisAndSharingComesBack(t *testing.T) {
	t.Parallel()
	for name, disrupt := range map[string]func(*fleet){
		"killed":    func(f *fleet) { f.redis.kill(); f.awaitSharing(false); f.redis.start() },
		"frozen":    func(f *fleet) { f.redis.freeze(); f.awaitSharing(false); f.redis.thaw() },
		"restarted": func(f *fleet) { f.redis.kill(); f.redis.start() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t)
			disrupt(f)
			f.awaitSharing(true)

			// Each caller may have been admitted already, and each process may hold a reservation.
			const watched, atOnce = 8 * rate, burst + processes*(callers+1)
			began := time.Now()
			f.next(watched)
			if took, least := time.Since(began), (watched-atOnce)*time.Second/rate; took < least {
				t.Errorf("%d requests took %v, and at one Rate they take %v or more", watched, took, least)
			}
		})
	}
}
