package rebound

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rebound/rebound/internal/budget"
	"github.com/rebound/rebound/internal/endpoint"
	"github.com/rebound/rebound/internal/fault"
	"github.com/rebound/rebound/internal/resume"
)

// A download runs new calls for a response body that breaks.
type download struct {
	body   resume.Body
	origin *call
	link   *http.Request // the origin's, or that with a renewed link
	from   *attempt      // which gave the last bytes
	again  *call         // the attempts since the download last got further
}

// makeResumable makes the body of a finished call's response go on when it
// breaks, if it is of a kind that can.
func makeResumable(c *call) {
	a := c.last
	if c.policy.DisableResume || !resume.Repeatable(c.req) || !a.succeeded() || !a.exchange.HasBody() || !resume.Possible(a.Response) {
		return
	}
	d := &download{origin: c, link: c.req, from: a}
	d.body.Start(a.Response, c.route.Several(), d)
}

// Context is for resume.Body.
func (d *download) Context() context.Context { return d.origin.budget.Context() }

// Resume is for resume.Body.
func (d *download) Resume(ctx context.Context, cause error) error {
	origin := d.origin
	switch ended := origin.budget.Ended(); {
	case ended != nil:
		return origin.budget.WithCause(ended)
	case d.body.Complete() && origin.classifier.transient(cause):
		return resume.ErrComplete
	case errors.Is(cause, resume.ErrMismatch) || !d.body.CanResume(errors.Is(cause, &origin.exchange.StallTimeout)):
		return cause
	}
	d.body.Drop()
	err := d.fetch(d.attempts(ctx), cause)
	if err != nil && origin.waits.Attempts == 1 {
		return cause
	}
	return err
}

func (d *download) home() *endpoint.Entry { return d.from.target.Entry() }

// attempts returns the call that pays for a break. Attempts and budget start
// afresh only if the download has got further, so that a server that yields
// nothing cannot keep it going.
func (d *download) attempts(ctx context.Context) *call {
	advanced := d.body.Advanced()
	if advanced || d.again == nil {
		b := budget.New(ctx, d.origin.budget.Cancel(), &d.origin.budgetLimit)
		d.again = d.followUp(b, d.origin.req, d.home())
		if d.again.attempts = 1; !advanced {
			d.again.attempts = d.origin.attempts
		}
	}
	return d.again
}

// followUp returns a call that helps to finish the body. req has no body.
func (d *download) followUp(b budget.Budget, req *http.Request, preferred *endpoint.Entry) *call {
	c := &call{retrier: retrier{config: d.origin.config, budget: b, req: req, resumes: &d.origin.budget}, base: d.origin.base}
	c.setRoute(preferred)
	return c
}

// fetch has c get answers until one continues the body. An answer that cannot
// be used is one more break.
func (d *download) fetch(c *call, cause error) error {
	d.broke(c, cause)
	for asked := false; ; {
		ranged := d.body.Request(d.link)
		c.requestFor = func(at *endpoint.Entry) *http.Request {
			if at != d.home() {
				return d.link
			}
			return ranged
		}
		resp, err := c.run()
		if c.last.target.Entry() != d.home() {
			d.body.SentWhole()
		}
		if issuer := resume.Issuer(d.link, resp); issuer != nil && !asked {
			asked = true
			c.last.discard()
			if d.renew(c, issuer) {
				c.last = nil // so that it asks again at once
				continue
			}
		}
		switch {
		case err == nil:
			if err = d.join(c, resp); err == nil {
				return nil
			}
			if errors.Is(err, resume.ErrMismatch) {
				return besides(err, cause)
			}
		case c.last.sent() && !final(err) && d.body.Ranged() && fault.Malformed(err):
			err = d.body.GiveUpRanges(fault.Text(err))
		default:
			return besides(err, cause)
		}
		d.broke(c, err)
	}
}

// broke makes a break the last outcome of c, which then goes back to the same address.
func (d *download) broke(c *call, err error) {
	c.last = new(attempt)
	c.last.Err = err
	c.last.steering().Follow(d.from.steering())
	c.last.judge(&c.retrier)
	c.note(&c.last.outcome)
}

// join goes on from c's answer, or else discards it.
func (d *download) join(c *call, resp *http.Response) error {
	began := time.Now()
	err := d.body.Join(resp)
	c.budget.Excuse(time.Since(began)) // a slow export takes long to skip
	if err != nil {
		c.last.discard()
		return err
	}
	d.from = c.last
	return nil
}

// renew gets a new link from the request that redirected to the expired one.
func (d *download) renew(c *call, issuer *http.Request) bool {
	hop := d.followUp(c.budget, issuer, c.last.target.Entry()) // one budget for the break
	answer, err := hop.run()
	if err != nil {
		return false
	}
	hop.last.discard()
	link := resume.Renewed(d.link, issuer, answer)
	if link != nil {
		d.link = link
	}
	return link != nil
}

// besides makes the error that ended a resumption match the break too.
func besides(err, cause error) error {
	if errors.Is(err, cause) {
		return err
	}
	if gaveUp, ok := err.(*Error); ok { //nolint:errorlint // only our own is ours to change
		gaveUp.Err = fault.After(gaveUp.Err, cause)
		return gaveUp
	}
	return fault.After(err, cause)
}
