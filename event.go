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
	"go.uber.org/zap/zapcore"

	"github.com/rebound/rebound/internal/balance"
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
	Addr     string        // the ip:port that it went to, if a Pool knows that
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
// host, the endpoint's host, address, status or error, attempt, wait, after,
// held, reason and resuming, where they apply. It never carries userinfo, path (a
// chat webhook's path is its password), query, headers or bodies.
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
	if e.Addr != "" {
		attrs = append(attrs, slog.String("addr", e.Addr))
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

// A Change is something that affects all calls, and not only the one that saw it.
type Change struct {
	Kind     ChangeKind
	Host     string        // never a Limiter's key, which may be a secret
	Addr     string        // the ip:port, if the change is to one address of Host
	For      time.Duration // how long it was down, or is paused
	Rate     float64       // of a new limit, in requests a second; zero if there is none
	InFlight int           // likewise
}

// A ChangeKind says what changed. Later releases may add more.
type ChangeKind string

// The kinds of Change.
const (
	ChangeDown   ChangeKind = "down"   // calls now keep away from a host, an endpoint or an address
	ChangeUp     ChangeKind = "up"     // and now go there again
	ChangePaused ChangeKind = "paused" // the Limiter holds a key's requests for a second or more
	ChangeLimit  ChangeKind = "limit"  // the Limiter has found a new limit
)

// healthChange returns the Change for a backend that has gone down or come up.
func healthChange(host, addr string, t balance.Transition) Change {
	if t.Down {
		return Change{Kind: ChangeDown, Host: host, Addr: addr}
	}
	return Change{Kind: ChangeUp, Host: host, Addr: addr, For: t.Lasted}
}

func (c Change) logValue() slog.Value {
	attrs := []slog.Attr{slog.String("kind", string(c.Kind)), slog.String("host", c.Host)}
	if c.Addr != "" {
		attrs = append(attrs, slog.String("addr", c.Addr))
	}
	if c.For != 0 {
		attrs = append(attrs, slog.Duration("for", c.For))
	}
	if c.Kind == ChangeLimit {
		attrs = append(attrs, slog.Float64("rate", c.Rate), slog.Int("in_flight", c.InFlight))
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

var zapLevels = map[slog.Level]zapcore.Level{slog.LevelDebug: zap.DebugLevel, slog.LevelInfo: zap.InfoLevel, slog.LevelWarn: zap.WarnLevel}

// write writes to both. value is called only if one of them wants the line.
func (l logs) write(ctx context.Context, level slog.Level, message string, value func() slog.Value) {
	if l.slog != nil && l.slog.Handler() != nil && l.slog.Enabled(ctx, level) {
		l.slog.LogAttrs(ctx, level, message, value().Group()...)
	}
	if l.zap == nil || l.zap.Core() == nil {
		return
	}
	if entry := l.zap.Check(zapLevels[level], message); entry != nil {
		var fields []zap.Field
		for _, attr := range value().Group() {
			fields = append(fields, zap.Any(attr.Key, attr.Value.Any()))
		}
		entry.Write(fields...)
	}
}
