package fetch

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
)

// Shared are the flags that all requests of a Client have in common.
type Shared struct {
	options options
	set     *flags.Set
	out     *console.Console
}

// forOneRequest are the flags that say what to send, or what to make of its answer.
var forOneRequest = strings.Fields(`url request data data-binary data-raw data-urlencode json form form-string upload-file get
	head mirror range output remote-name remote-header-name continue-at sha256 include show-headers dump-header write-out
	fail-with-body no-fail`)

// FlagSet returns the flags that set s.
func (s *Shared) FlagSet(help string, out *console.Console) *flags.Set {
	s.set, s.out = s.options.flagSet(out), out
	s.set.Help, s.set.FullHelp = help, ""
	for _, name := range forOneRequest {
		flag := s.set.Lookup(name)
		flag.Value = refused{flag.Value}
	}
	return s.set
}

type refused struct{ pflag.Value }

func (refused) Set(string) error {
	return errors.New("is for a single request; an item has url, method, headers, body, json and output")
}

// ReadsStdin reports -H @-.
func (s *Shared) ReadsStdin() bool { return slices.Contains(s.options.headers.lines, "@-") }

// Idempotent reports --idempotent.
func (s *Shared) Idempotent() bool { return s.set.Policy.AssumeIdempotent }
