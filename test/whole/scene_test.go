package whole

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

// A scene is one Transport, with its servers and its calls.
type scene struct {
	t    *testing.T
	seed uint64
	tick time.Duration // the unit of its timeouts and delays
	seen *tally

	base      baseKind
	patient   bool // its calls have time for the rules that begin at one second
	callers   int
	store     *store // may be nil
	network   *network
	transport *rebound.Transport
	calls     []*call
	running   sync.WaitGroup

	mu      sync.Mutex
	changes []rebound.Change
}

// A baseKind is what lies beneath a Transport.
type baseKind string

const (
	bare        baseKind = "an http.Transport"
	pooled      baseKind = "a Pool"
	newClients  baseKind = "NewClient's"
	wrappedBare baseKind = "a wrapped http.Transport"
	wrappedPool baseKind = "a wrapped Pool"
	byWrap      baseKind = "an http.Transport, wrapped by Wrap"
)

func (k baseKind) wrapped() bool { return k == wrappedBare || k == wrappedPool || k == byWrap }

func drawScene(t *testing.T, seed uint64, tick time.Duration, seen *tally) *scene {
	d := newDice(seed, 0)
	s := &scene{
		t: t, seed: seed, tick: tick, seen: seen, patient: d.oneIn(8), callers: pick(d, 2, 4, 8),
		base: pick(d, bare, pooled, pooled, newClients, wrappedBare, wrappedPool, byWrap),
	}
	s.network = drawNetwork(d, s)
	s.transport = s.newTransport(s.drawPolicy(d))
	s.transport.DisableThrottle = d.oneIn(2)
	for id := range callsPerScene {
		s.calls = append(s.calls, drawCall(d, s, id))
	}
	return s
}

func (s *scene) drawPolicy(d dice) rebound.Policy {
	tick := s.tick
	p := rebound.Policy{
		MaxAttempts:         pick(d, 0, 0, 0, 1, 2, 3, 8),
		BaseDelay:           pick(d, ms, ms, 4*ms),
		Budget:              pick(d, 0, 30*tick, 100*tick, 300*tick, 300*tick),
		AttemptTimeout:      pick(d, 0, 20*tick, 60*tick, rebound.NoLimit),
		StallTimeout:        pick(d, 0, 20*tick, 50*tick),
		HedgeAfter:          pick(d, 0, 0, tick, 5*tick),
		Hedge:               d.oneIn(3),
		FailFast:            d.oneIn(3),
		Balance:             d.oneIn(2),
		AssumeIdempotent:    d.oneIn(8),
		DisableResume:       d.oneIn(10),
		MaxBufferedBody:     pick[int64](d, 0, 0, 1<<10),
		MaxBufferedResponse: pick[int64](d, 0, 0, 4<<10, 1<<20),

		OnAttempt: hook(onAttempt), OnRetry: hook(onRetry), OnGiveUp: hook(onGiveUp), OnDone: hook(onDone),
		OnChange: s.changed,
	}
	if s.patient {
		p.Budget, p.AttemptTimeout, p.StallTimeout = 1200*ms+100*tick, 0, 50*tick
	} else if p.Budget > 0 && d.oneIn(3) {
		p.BaseDelay = 0 // so that the waits shrink to fit
	}
	if d.oneIn(2) {
		p.Classify = classify
	}
	if urls := s.network.urls; len(urls) > 1 {
		p.Endpoints = urls
	}
	if d.oneIn(2) {
		p.Limiter = &rebound.Limiter{Rate: pick(d, 0, 0, 500.0), Burst: pick(d, 0, 4), MaxInFlight: pick(d, 0, 2, 4, 6)}
		if !d.oneIn(3) {
			s.store = &store{health: pick(d, quickStore, slowStore, failingStore, frozenStore), seen: s.seen, pauses: map[string]time.Time{}}
			p.Limiter.Store = s.store
		}
	}
	return p
}

func (s *scene) newTransport(p rebound.Policy) *rebound.Transport {
	if s.base == newClients {
		t := rebound.NewClient(p).Transport.(*rebound.Transport)
		s.network.connect(t.Base.(*http.Transport))
		return t
	}
	own := &http.Transport{MaxIdleConnsPerHost: 8}
	s.network.connect(own)
	t := &rebound.Transport{Base: own, Policy: p}
	if s.base == pooled || s.base == wrappedPool {
		t.Base = &rebound.Pool{Base: own, Lookup: s.network.lookup}
	}
	if s.base == byWrap {
		return t.Wrap(func(base http.RoundTripper) http.RoundTripper { return wrapper{base} })
	}
	if s.base.wrapped() {
		t.Base = wrapper{t.Base}
	}
	return t
}

// A wrapper hides what Base is, and tells each call of its attempts.
type wrapper struct{ base http.RoundTripper }

func (w wrapper) RoundTrip(req *http.Request) (*http.Response, error) {
	callOf(req).story.add(entry{kind: baseCalled, text: req.URL.Host, ctx: req.Context()})
	return w.base.RoundTrip(req)
}

func (w wrapper) CloseIdleConnections() {
	w.base.(interface{ CloseIdleConnections() }).CloseIdleConnections()
}

func (s *scene) changed(c rebound.Change) {
	s.seen.add("change: " + string(c.Kind))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changes = append(s.changes, c)
}

// startCalls returns when the last call has begun. A caller does not wait long for
// one call before it starts the next, so hangs cost little time.
func (s *scene) startCalls() {
	turns := make(chan struct{}, s.callers)
	for _, c := range s.calls {
		turns <- struct{}{}
		s.running.Go(c.make)
		s.running.Go(func() {
			within(20*s.tick, c.over)
			<-turns
			watch(c)
		})
	}
}

func (s *scene) close() {
	for _, c := range s.calls {
		c.cancel(nil)
	}
	s.network.close()
}

func (s *scene) String() string {
	p := s.transport.Policy
	text := fmt.Sprintf("seed %d, at a tick of %v: %v, over %s\npolicy: %s\n  MaxBufferedBody=%d MaxBufferedResponse=%d DisableResume=%t DisableThrottle=%t Classify=%t",
		s.seed, s.tick, s.network, s.base, p.Settings(), p.MaxBufferedBody, p.MaxBufferedResponse, p.DisableResume, s.transport.DisableThrottle, p.Classify != nil)
	if l := p.Limiter; l != nil {
		text += fmt.Sprintf("\n  Limiter: Rate=%v Burst=%d MaxInFlight=%d", l.Rate, l.Burst, l.MaxInFlight)
	}
	if s.store != nil {
		text += fmt.Sprintf(", with a %s Store", s.store.health)
	}
	return text
}
