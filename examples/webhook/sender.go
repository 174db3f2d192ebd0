package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rebound/rebound"
)

// A sender makes single, signed tries.
type sender struct {
	// A transport, not a client, because a client follows redirects: most turn
	// a POST into a GET, whose 200 would pass for a delivery.
	transport http.RoundTripper
	signer    *standardwebhooks.Webhook
}

// A transientError is a failure that a later try may get past.
type transientError struct {
	error
	retryAfter time.Duration // zero if the receiver did not say
}

func newSender(secret string, policy rebound.Policy) (*sender, error) {
	signer, err := newSigner(secret)
	if err != nil {
		return nil, err
	}
	// An invalid policy fails every request, and would make them all dead letters.
	if err := policy.Validate(); err != nil {
		return nil, err
	}
	policy.MaxAttempts = 1 // the queue does the waiting
	return &sender{transport: rebound.NewClient(policy).Transport, signer: signer}, nil
}

// post returns nil if the receiver accepted d. Its errors are safe to show.
func (s *sender) post(ctx context.Context, d delivery) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// The transport "gives up" on just those failures that it would retry.
	transient := false
	ctx = rebound.WithPolicy(ctx, func(p *rebound.Policy) {
		p.OnGiveUp = func(rebound.Event) { transient = true }
	})
	req, err := s.request(ctx, d)
	if err != nil {
		return err
	}

	var retryAfter time.Duration
	resp, err := s.transport.RoundTrip(req)
	if err != nil {
		err = redact(err, req.URL)
	} else {
		defer resp.Body.Close()
		// Reading a short answer to its end keeps the connection for reuse.
		defer time.AfterFunc(time.Second, cancel).Stop()
		_, _ = io.CopyN(io.Discard, resp.Body, 64<<10)

		if resp.StatusCode/100 == 2 {
			return nil
		}
		err = fmt.Errorf("status %d", resp.StatusCode)
		retryAfter, _ = rebound.RetryAfter(resp.Header, time.Now())
	}
	if transient {
		return &transientError{err, retryAfter}
	}
	return err
}

// request signs each try afresh, since receivers refuse an old timestamp.
func (s *sender) request(ctx context.Context, d delivery) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, d.URL, bytes.NewReader(d.Payload))
	if err != nil {
		return nil, errors.New("the URL is malformed")
	}
	now := time.Now()
	signature, err := s.signer.Sign(d.ID, now, d.Payload)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(standardwebhooks.HeaderWebhookID, d.ID)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	if user := req.URL.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	return req, nil
}

// redact returns the text of err alone. net/http quotes a malformed answer,
// which can be an echo of the request's path.
func redact(err error, u *url.URL) error {
	var gaveUp *rebound.Error
	if errors.As(err, &gaveUp) {
		err = gaveUp.Err // its advice, to raise MaxAttempts, does not apply
	}
	text := err.Error()
	if path := u.RequestURI(); path != "/" {
		text = strings.ReplaceAll(text, path, "[path]")
	}
	return errors.New(printable(text))
}
