// Package rebound retries HTTP requests, so that a transient failure is
// invisible, a permanent one is reported at once, and an outage gets no worse.
//
//	client := rebound.NewClient(rebound.Policy{})
//
// or, around a transport that you already have:
//
//	client := &http.Client{Transport: &rebound.Transport{Base: base}}
//
// # What is retried
//
// Timeouts, connections that are refused, reset or cut, DNS failures, and the
// statuses 429, 502, 503 and 504. Never 400, 401, 403 or 404, nor an error
// that is not known to be transient, such as a bad certificate.
//
// A retry also has to be safe. That is always so for reads such as GET, for PUT
// and DELETE, and for a request with an Idempotency-Key. A plain POST or PATCH
// is sent again only if it provably never left, or was turned away: by a 429,
// or by a 503 that came before any work.
//
// # Waiting
//
// Waits grow, are jittered and are capped; see [Policy]. They shrink to fit a
// short deadline, but a server's Retry-After is a floor; see [RetryAfter]. When
// many calls to one host fail, a throttle holds their retries back until the
// host answers again.
//
// Three limits bound a call: AttemptTimeout each attempt up to its headers,
// Budget all the attempts and waits, and StallTimeout each blocked Read of the
// body. A healthy download or stream can run for hours.
//
// # Bodies
//
// A request body is replayed through GetBody, by seeking, or from a copy of up
// to 10 MiB. A response body that breaks during a GET goes on from a new
// request: the caller gets the bytes of one version of the resource, or an error.
//
// # Giving up
//
// If the last attempt got a response, the caller gets it, whole, with a nil
// error: check the status, as with any client. Otherwise the error is an
// [*Error]. Policy.OnGiveUp hears of both, and Policy.OnDone of every call.
//
// # Batch jobs and deadlines
//
// With a [Limiter], a batch job runs at the pace that its server allows, without
// being told the limit. [InteractivePolicy] is for a call that a person is
// waiting for: it retries quickly, races a slow read with a second one, and fails
// at once while a host is down. Policy.Endpoints adds other hosts to fail over to.
// A [Pool], which NewClient has built in, moves calls off a sick address of a
// host, and Policy.Balance spreads them over all of its addresses.
//
// # Other uses
//
// [Policy.Configure] sets a policy from a flag or an environment variable. [Do]
// applies one to work that is not an HTTP request. Tests need not sleep: in a
// [testing/synctest] bubble every wait passes at once.
package rebound
