package fetch

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
	"github.com/rebound/rebound/cmd/rebound/internal/payload"
	"github.com/rebound/rebound/cmd/rebound/internal/sender"
	"github.com/rebound/rebound/cmd/rebound/internal/urls"
)

// options is the command line of `rebound [flags] URL`.
type options struct {
	retries
	saving
	sending sender.Options
	curl    bool // the form is `rebound curl`

	flaggedURLs  []string // from --url
	typedURL     string
	url          *url.URL
	mirrors      []*url.URL
	globOff      bool
	follow       bool
	maxRedirects int

	method  string // -X, if given
	headers headerFlags
	user    *url.Userinfo
	data    []payload.Part
	fields  []payload.Field
	upload  string
	get     bool // the data goes in the query

	head, include bool
	dump          string
	writeOut      *string // nil if not given
	fail          failMode
	compressed    bool
}

// A failMode is the last flag that said what an error status means.
type failMode int

const (
	failByDefault failMode = iota // unless the script looks at the status itself
	failAlways
	failWithBody
	failNever
)

func parseOptions(out *console.Console, args []string) (*options, error) {
	o := new(options)
	return o, o.parse(out, args)
}

func (o *options) parse(out *console.Console, args []string) error {
	f := o.flagSet(out)
	err := f.Read(args)
	targets := append(f.Args(), o.flaggedURLs...)
	switch {
	case err != nil:
		return err
	case len(targets) == 0:
		return exit.Usagef("no URL given")
	case slices.Contains([]string{"batch", "curl", "exec", "plan"}, f.Arg(0)):
		return exit.Usagef("%s has to come before the flags", f.Arg(0))
	case len(targets) > 1:
		return exit.Usagef("expected one URL but got %d arguments; to run a command, use rebound exec", len(targets))
	}
	o.typedURL = targets[0]
	if o.curl && !o.globOff {
		plain, ok := urls.WithoutGlob(o.typedURL)
		if !ok {
			return exit.CurlURLMalformat.Mark(exit.Usagef("the URL holds a glob, {} or []; add -g to send it as it is, or give each URL a line in rebound batch"))
		}
		o.typedURL = plain
	}
	if o.url, err = urls.Parse(o.typedURL); err != nil {
		return urlCode(err).Mark(exit.Usagef("bad URL: %v", err))
	}
	if o.upload != "" && o.upload != "-" {
		urls.NameUpload(o.url, o.upload)
	}
	return cmp.Or(o.settle(f), o.check())
}

func (o *options) flagSet(out *console.Console) *flags.Set {
	f := flags.New(help)
	if o.curl {
		f.Help = curlHelp
	}
	f.FullHelp, f.Policy.OnChange = fullHelp, out.Changed
	o.retries.define(f)
	o.saving.define(f)
	o.headers.define(f)
	o.sending.Define(f)
	o.defineRequest(f)
	o.defineAnswer(f, out)
	return f
}

func (o *options) defineRequest(f *flags.Set) {
	f.StringArrayVar(&o.flaggedURLs, "url", nil, "")
	f.FuncP("request", "X", "", flags.Into(&o.method, parseMethod))
	f.FuncP("user", "u", "", flags.Into(&o.user, parseUser))
	f.FuncP("data", "d", "", o.addData(payload.Plain))
	f.Func("data-binary", "", o.addData(payload.Binary))
	f.Func("data-raw", "", o.addData(payload.Raw))
	f.Func("data-urlencode", "", o.addData(payload.Encoded))
	f.Func("json", "", o.addData(payload.JSON))
	f.FuncP("form", "F", "", flags.Add(&o.fields, payload.ParseField))
	f.Func("form-string", "", flags.Add(&o.fields, payload.ParseText))
	f.FuncP("upload-file", "T", "", flags.OnePath(&o.upload))
	f.BoolVarP(&o.get, "get", "G", false, "")
	f.BoolVarP(&o.head, "head", "I", false, "")
	f.BoolVarP(&o.follow, "location", "L", false, "")
	o.maxRedirects = defaultRedirects
	f.Func("max-redirs", "", flags.Into(&o.maxRedirects, parseRedirects))
	f.Func("mirror", "", flags.Add(&o.mirrors, urls.Parse))
	f.BoolVarP(&o.globOff, "globoff", "g", false, "")
	f.BoolP("disable", "q", true, "")   // .curlrc is never read
	f.BoolP("list-only", "l", true, "") // it means nothing in HTTP
}

func (o *options) defineAnswer(f *flags.Set, out *console.Console) {
	f.BoolVarP(&o.include, "include", "i", false, "")
	f.BoolVar(&o.include, "show-headers", false, "") // its name in newer curls
	f.FuncP("dump-header", "D", "", func(path string) error {
		o.dump = "" // the last one wins
		return flags.OnePath(&o.dump)(path)
	})
	f.FuncP("write-out", "w", "", func(format string) error {
		o.writeOut = &format
		return nil
	})
	f.Switch("fail", "f", func() { o.fail = failAlways })
	f.Switch("fail-with-body", "", func() { o.fail = failWithBody })
	f.Switch("no-fail", "", func() { o.fail = failNever })
	f.BoolVar(&o.compressed, "compressed", false, "")
	f.BoolVarP(&out.Silent, "silent", "s", false, "")
	f.BoolVarP(&out.ShowError, "show-error", "S", false, "")
	f.BoolVar(&out.NoMeter, "no-progress-meter", false, "")
	f.BoolP("progress-bar", "#", true, "") // the meter is always a bar
	f.BoolP("no-buffer", "N", true, "")    // output is never buffered
}

// check refuses flags that contradict each other.
func (o *options) check() error {
	var problem string
	switch {
	case o.upload != "" && len(o.data)+len(o.fields) > 0:
		problem = "-T cannot be combined with -d, -F, --json or a --data flag"
	case len(o.data) > 0 && len(o.fields) > 0:
		problem = "-F cannot be combined with -d, --json or a --data flag"
	case o.head && o.hasBody():
		problem = "-I cannot be combined with a body; with -G, data goes in the query"
	case o.headers.byteRange != "" && o.hasBody():
		problem = "-r is supported only for a download, not with a body"
	case o.continues && o.hasBody():
		problem = "-C is supported only for a download, not with a body"
	case len(o.mirrors) > 0 && (o.verb() != http.MethodGet || o.hasBody()):
		problem = "--mirror is only for a GET"
	case o.sum != nil && o.showsHeads():
		problem = "--sha256 cannot be combined with -i or -I; save the headers with -D"
	default:
		return o.saving.check()
	}
	return exit.Usagef("%s", problem)
}

func (o *options) hasBody() bool {
	return o.upload != "" || len(o.fields) > 0 || len(o.data) > 0 && !o.get
}

// verb returns the method of the first request.
func (o *options) verb() string {
	switch {
	case o.method != "":
		return o.method
	case o.head:
		return http.MethodHead
	case o.upload != "":
		return http.MethodPut
	case o.hasBody():
		return http.MethodPost
	}
	return http.MethodGet
}

func (o *options) showsHeads() bool { return o.include || o.head }

// readsStatus reports a script that looks at the status itself. One that gives
// a sum wants the file and nothing else.
func (o *options) readsStatus() bool {
	return (o.writeOut != nil || o.showsHeads() || o.fail == failNever || o.curl) && o.sum == nil
}

func (o *options) addData(kind payload.Kind) func(string) error {
	return func(text string) error {
		o.data = append(o.data, payload.Part{Kind: kind, Text: text})
		return nil
	}
}

func parseMethod(text string) (string, error) {
	if !isToken(text) {
		return "", fmt.Errorf("%q is not an HTTP method", text)
	}
	return text, nil
}

func parseRedirects(text string) (int, error) {
	switch n, err := strconv.Atoi(strings.TrimSpace(text)); {
	case err != nil || n < -1:
		return 0, fmt.Errorf("%q is not a whole number from 0, or -1", text)
	case n == -1: // curl's "no limit", but a loop has to end
		return maxPolls, nil
	default:
		return n, nil
	}
}

func parseUser(text string) (*url.Userinfo, error) {
	name, password, ok := strings.Cut(text, ":")
	if !ok {
		return nil, errors.New("expected USER:PASSWORD; there is no password prompt")
	}
	return url.UserPassword(name, password), nil
}
