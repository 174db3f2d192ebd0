package fetch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/output"
	"github.com/rebound/rebound/cmd/rebound/internal/payload"
	"github.com/rebound/rebound/cmd/rebound/internal/sender"
	"github.com/rebound/rebound/internal/budget"
)

// maxKept bounds the body in an Outcome.
const maxKept = 16 << 20

// A Client runs many fetches at once. They share their connections, and what is
// known of each host.
type Client struct {
	options   *options
	given     givenHeaders
	transport *rebound.Transport
	sender    *sender.Sender
	onlyM     bool // -m is the policy's Budget
}

// A Request is what differs between the fetches of a Client.
type Request struct {
	URL    *url.URL
	Method string
	Header map[string]string // takes the place of what the flags give under these names
	Body   *string           // nil if there is none
	JSON   bool              // Body is
	Output string            // the file for the answer, if it is not to be kept in the Outcome

	// OnSend is called once an attempt has its turn, and stops it with an error.
	OnSend func(plainWrite bool) error

	// OnTurnedDown is called when an attempt of a plain write is known not to have run.
	OnTurnedDown func()
}

// An Outcome is how a Request ended.
type Outcome struct {
	Err       error // has the exit code that the request would have had alone
	Status    int   // of the last answer; zero if none came
	Attempts  int
	Body      []byte // nil unless one was kept
	Truncated bool
}

// NewClient returns a Client for up to parallel requests at once.
func NewClient(s *Shared, limiter *rebound.Limiter, parallel int) (c *Client, err error) {
	o := &s.options
	if err := o.settle(s.set); err != nil {
		return nil, err
	}
	o.policy.Limiter = limiter
	c = &Client{options: o, onlyM: o.maxTime > 0 && o.maxTime < o.policy.Budget}
	if c.onlyM { // so that the waits fit, as they would a deadline
		o.policy.Budget = o.maxTime
	}
	if c.given, err = o.headers.load(); err != nil {
		return nil, err
	}
	c.transport = rebound.NewClient(o.policy).Transport.(*rebound.Transport)
	pool := c.transport.Base.(*http.Transport)
	pool.MaxIdleConnsPerHost, pool.MaxIdleConns = parallel, max(parallel, pool.MaxIdleConns)
	c.transport.Base = turnBase{}
	c.sender, err = sender.New(pool, &o.sending, nil, s.out)
	return c, err
}

// Do sends one request. Its time limits start with its first attempt, since the
// wait for that is only a matter of how many others there are.
func (c *Client) Do(ctx context.Context, r Request) Outcome {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	o := *c.options
	t := &turn{fetch: newFetch(&o, &console.Console{Silent: true}), Request: r, cancel: cancel}
	o.policy.OnAttempt = t.attempted
	defer t.store.Close()
	if err := c.prepare(t.fetch, r); err != nil {
		return Outcome{Err: errors.New(err.Error())} // of one item, so no usage error
	}
	defer t.close()
	err := t.trySources(context.WithValue(budget.AfterQueue(ctx), turnKey{}, t))
	if err != nil && c.onlyM {
		err = exit.Failf(exit.Code(err), "%s", strings.ReplaceAll(err.Error(), "--budget", "-m"))
	}
	return t.outcome(err)
}

func (c *Client) prepare(f *fetch, r Request) (err error) {
	if f.method, err = parseMethod(r.Method); err != nil {
		return err
	}
	f.url = r.URL
	if r.Body != nil {
		f.data = []payload.Part{{Kind: payload.Raw, Text: *r.Body}}
		if r.JSON {
			f.data[0].Kind = payload.JSON
		}
	}
	given, err := c.given.with(r.Header)
	if err != nil {
		return err
	}
	f.transport, f.sender = c.transport, c.sender.Fork(given.spellings)
	first, err := firstHop(f.options, given, &f.store)
	if f.sources = []hop{first}; err != nil {
		return err
	}
	if r.Output == "" {
		f.dst, f.fail = output.Memory(maxKept), failWithBody
		return nil
	}
	if f.dst, err = f.find("output", f.inDir(r.Output)); err != nil {
		return err
	}
	if f.dst.Live() {
		return errors.New("output: it must be a regular file")
	}
	// A trial: a file left open in the queue would be litter after a kill.
	defer f.dst.Abandon()
	if err := f.dst.Begin(); err != nil {
		return fmt.Errorf("output: %w", err)
	}
	return nil
}
