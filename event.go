package rebound

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/rebound/rebound/internal/fault"
)

// An Event describes a finished attempt, and its call so far, to a [Policy]'s hooks.
type Event struct {
	Request  *http.Request  // the caller's request; nil in Do
	Response *http.Response // nil if none came; only Classify may read its Body
	Err      error          // why no response came, or why the request body could not be rewound
	Attempt  int            // counted from 1; zero if the call made none
	Elapsed  time.Duration  // since the call began or, when Resuming, since the body broke
	Wait     time.Duration  // for OnRetry: the wait to come, which the throttle or the Limiter may lengthen
	Reason   Reason         // for OnGiveUp and OnDone
	Resuming bool           // the response body broke, and these attempts are to finish it

	Endpoint string        // the entry of Policy.Endpoints that the attempt went to, if any
	Took     time.Duration // the attempt, up to its headers
	After    time.Duration // how long the server asked to be left alone, if it did
	Waited   time.Duration // the call's time in backoff so far
	Held     time.Duration // and its time at the throttle or the Limiter
	Hedged   bool          // the attempt was a hedge, and has the number of the one that it raced
	Hedges   int           // the call's hedges so far

	// MaybeApplied says that an attempt of this write, PUT and DELETE too,
	// failed in a way that leaves open whether it ran.
	MaybeApplied bool
}

// LogValue makes an Event safe to hand to log/slog. It carries method, scheme,
// host, the endpoint's host, status or error, attempt, wait, after, held, reason
// and resuming, where they apply. It never carries userinfo, path (a chat webhook's path is its password),
// query, headers or bodies.
func (e Event) LogValue() slog.Value {
	var attrs []slog.Attr
	if req := e.Request; req != nil {
		attrs = append(attrs, slog.String("method", cmp.Or(req.Method, http.MethodGet)))
		if req.URL != nil {
			attrs = append(attrs, slog.String("scheme", req.URL.Scheme), slog.String("host", req.URL.Host))
		}
	}
	if u, err := url.Parse(strings.TrimSpace(e.Endpoint)); err == nil && u.Host != "" {
		attrs = append(attrs, slog.String("endpoint", u.Host))
	}
	if e.Response != nil {
		attrs = append(attrs, slog.Int("status", e.Response.StatusCode))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", fault.Text(e.Err)))
	}
	attrs = append(attrs, slog.Int("attempt", e.Attempt))
	for _, d := range []slog.Attr{slog.Duration("wait", e.Wait), slog.Duration("after", e.After), slog.Duration("held", e.Held)} {
		if d.Value.Duration() != 0 {
			attrs = append(attrs, d)
		}
	}
	if e.Reason != "" {
		attrs = append(attrs, slog.String("reason", string(e.Reason)))
	}
	if e.Resuming {
		attrs = append(attrs, slog.Bool("resuming", true))
	}
	return slog.GroupValue(attrs...)
}

// tell calls a hook, which may be nil. The response's body may yet go to the
// caller, so the hook does not get to consume it.
func tell(hook func(Event), e Event) {
	if hook == nil {
		return
	}
	if resp := e.Response; resp != nil {
		body := resp.Body
		defer func() { resp.Body = body }()
		resp.Body = http.NoBody
	}
	hook(e)
}

// logs are a Policy's two loggers. Either may be nil, or have nothing behind it,
// as decoders that fill nil pointers leave it.
type logs struct {
	slog *slog.Logger
	zap  *zap.Logger
}

// write writes to both. The level is info or warn.
func (l logs) write(ctx context.Context, level slog.Level, message string, e Event) {
	if l.slog != nil && l.slog.Handler() != nil && l.slog.Enabled(ctx, level) {
		l.slog.LogAttrs(ctx, level, message, e.LogValue().Group()...)
	}
	if l.zap == nil || l.zap.Core() == nil {
		return
	}
	zapLevel := zap.InfoLevel
	if level == slog.LevelWarn {
		zapLevel = zap.WarnLevel
	}
	if entry := l.zap.Check(zapLevel, message); entry != nil {
		var fields []zap.Field
		for _, attr := range e.LogValue().Group() {
			fields = append(fields, zap.Any(attr.Key, attr.Value.Any()))
		}
		entry.Write(fields...)
	}
}
