package proxies

import (
	"syscall"
	"testing"
	"time"

	"github.com/rebound/rebound"
)

func TestKilledEndpoint(t *testing.T) {
	loseTheFirstEndpoint(t, syscall.SIGKILL, func(p *proxy) {
		p.stop()
		p.start()
	})
}

// A frozen program's sockets stay open, and the kernel accepts more.
func TestFrozenEndpoint(t *testing.T) {
	loseTheFirstEndpoint(t, syscall.SIGSTOP, func(p *proxy) { p.signal(syscall.SIGCONT) })
}

// loseTheFirstEndpoint sends a signal to the first of two nginx instances, under
// load. The calls have to move to the second, and back once the first has healed.
func loseTheFirstEndpoint(t *testing.T, blow syscall.Signal, heal func(*proxy)) {
	through(t, func(t *testing.T, route route) {
		r := newRig(t, route, settings{}, nil)
		r.backend.start(t)
		first, second := r.proxy, startProxy(t, nginx, settings{Backend: r.backend.addr, Generation: 1})
		policy := &r.client.Transport.(*rebound.Transport).Policy
		policy.Endpoints = []string{"https://" + first.settings.Listen, "https://" + second.settings.Listen}
		policy.AttemptTimeout = 2 * time.Second

		awaitAnswersFrom := func(p *proxy) {
			r.generation.Store(int32(p.settings.Generation))
			r.current.Store(0)
			await(t, "answers from "+p.settings.Listen, func() bool { return r.current.Load() >= 10*callers })
		}
		r.underLoad(func() {
			awaitAnswersFrom(first)
			first.signal(blow)
			awaitAnswersFrom(second)
			heal(first)
			awaitAnswersFrom(first)
		})
		r.audit()
	}, nginx)
}
