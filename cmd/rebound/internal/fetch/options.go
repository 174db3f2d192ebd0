package fetch

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/rebound/rebound"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
	"github.com/rebound/rebound/internal/values"
)

// options is the command line of `rebound [flags] URL`.
type options struct {
	policy  rebound.Policy
	maxTime time.Duration // 0 is no limit

	url     *url.URL
	method  string   // -X, if given
	headers []string // as typed
	user    *url.Userinfo
	data    []dataPart
	upload  string
	output  string
	cacert  string
	follow  bool
}

func parseOptions(out *console.Console, args []string) (*options, error) {
	o, f := new(options), flags.New(help)
	f.Func("stall-timeout", "", flags.Into(&f.Policy.StallTimeout, values.Limit))
	f.Func("retry-status", "", flags.Onto(&f.Policy.ExtraStatuses, values.Statuses))
	f.BoolVar(&f.Policy.AssumeIdempotent, "idempotent", false, "")

	f.FuncP("request", "X", "", flags.Into(&o.method, parseMethod))
	f.StringArrayVarP(&o.headers, "header", "H", nil, "")
	f.FuncP("data", "d", "", o.addData(formData))
	f.Func("data-binary", "", o.addData(binaryData))
	f.Func("json", "", o.addData(jsonData))
	f.FuncP("upload-file", "T", "", onePath(&o.upload))
	f.FuncP("user", "u", "", flags.Into(&o.user, parseUser))
	f.FuncP("output", "o", "", onePath(&o.output))
	f.Func("cacert", "", onePath(&o.cacert))
	f.FuncP("max-time", "m", "", flags.Into(&o.maxTime, parseMaxTime))
	f.BoolVarP(&o.follow, "location", "L", false, "")
	f.BoolVarP(&out.Silent, "silent", "s", false, "")
	f.BoolVarP(&out.ShowError, "show-error", "S", false, "")
	f.BoolP("fail", "f", true, "")

	err := f.Read(args)
	switch {
	case err != nil:
		return nil, err
	case f.NArg() == 0:
		return nil, exit.Usagef("no URL given")
	case f.Arg(0) == "exec" || f.Arg(0) == "plan":
		return nil, exit.Usagef("%s has to come before the flags", f.Arg(0))
	case f.NArg() > 1:
		return nil, exit.Usagef("expected one URL but got %d arguments; to run a command, use rebound exec", f.NArg())
	case o.upload != "" && len(o.data) > 0:
		return nil, exit.Usagef("-T cannot be combined with -d, --data-binary or --json")
	}
	if o.url, err = parseURL(f.Arg(0)); err != nil {
		return nil, exit.Usagef("bad URL: %v", err)
	}
	if o.upload != "" && o.upload != "-" {
		nameUpload(o.url, o.upload)
	}
	if o.policy = f.Policy; o.maxTime > 0 && o.policy.Budget == 0 {
		o.policy.Budget = rebound.NoLimit // the default must not undercut -m
	}
	return o, nil
}

func (o *options) addData(kind dataKind) func(string) error {
	return func(text string) error {
		o.data = append(o.data, dataPart{kind, text})
		return nil
	}
}

func parseMethod(text string) (string, error) {
	if !isToken(text) {
		return "", fmt.Errorf("%q is not an HTTP method", text)
	}
	return text, nil
}

func parseUser(text string) (*url.Userinfo, error) {
	name, password, ok := strings.Cut(text, ":")
	if !ok {
		return nil, errors.New("expected USER:PASSWORD; there is no password prompt")
	}
	return url.UserPassword(name, password), nil
}

// parseMaxTime returns 0 for no limit, which is also how curl spells that.
func parseMaxTime(text string) (time.Duration, error) {
	if values.IsNone(text) {
		return 0, nil
	}
	return values.Duration(text)
}

// onePath sets a file name. A second one, which curl would use for its second
// URL, is refused rather than ignored.
func onePath(dst *string) func(string) error {
	return func(path string) error {
		switch {
		case path == "":
			return errors.New("the file name is empty")
		case *dst != "":
			return errors.New("can be given only once")
		}
		*dst = path
		return nil
	}
}
