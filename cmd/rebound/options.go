package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/rebound/rebound"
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

func parseOptions(out *console, args []string) (*options, error) {
	o, f := new(options), newFlags(fetchHelp)
	f.Func("stall-timeout", "", into(&f.policy.StallTimeout, values.Limit))
	f.Func("retry-status", "", onto(&f.policy.ExtraStatuses, values.Statuses))
	f.BoolVar(&f.policy.AssumeIdempotent, "idempotent", false, "")

	f.FuncP("request", "X", "", into(&o.method, parseMethod))
	f.StringArrayVarP(&o.headers, "header", "H", nil, "")
	f.FuncP("data", "d", "", o.addData(formData))
	f.Func("data-binary", "", o.addData(binaryData))
	f.Func("json", "", o.addData(jsonData))
	f.FuncP("upload-file", "T", "", onePath(&o.upload))
	f.FuncP("user", "u", "", into(&o.user, parseUser))
	f.FuncP("output", "o", "", onePath(&o.output))
	f.Func("cacert", "", onePath(&o.cacert))
	f.FuncP("max-time", "m", "", into(&o.maxTime, parseMaxTime))
	f.BoolVarP(&o.follow, "location", "L", false, "")
	f.BoolVarP(&out.silent, "silent", "s", false, "")
	f.BoolVarP(&out.showError, "show-error", "S", false, "")
	f.BoolP("fail", "f", true, "")

	err := f.parse(args)
	switch {
	case err != nil:
		return nil, err
	case f.NArg() == 0:
		return nil, usagef("no URL given")
	case f.Arg(0) == "exec" || f.Arg(0) == "plan":
		return nil, usagef("%s has to come before the flags", f.Arg(0))
	case f.NArg() > 1:
		return nil, usagef("expected one URL but got %d arguments; to run a command, use rebound exec", f.NArg())
	case o.upload != "" && len(o.data) > 0:
		return nil, usagef("-T cannot be combined with -d, --data-binary or --json")
	}
	if o.url, err = parseURL(f.Arg(0)); err != nil {
		return nil, usagef("bad URL: %v", err)
	}
	if o.upload != "" && o.upload != "-" {
		nameUpload(o.url, o.upload)
	}
	if o.policy = f.policy; o.maxTime > 0 && o.policy.Budget == 0 {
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
