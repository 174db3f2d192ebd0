package batch

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/fetch"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
)

const help = `Usage: rebound batch [flags] [FILE]
Send a request for each line of FILE or stdin, as fast as the server allows,
and print a line of JSON for each. A line is a URL, or a JSON object with url
and any of id, method, headers, body, json and output.
  rebound batch --journal job.log -H "Authorization: Bearer $T" items.jsonl
  --journal FILE  remember progress, so that the same command goes on from there
  --parallel N    at most so many items at once (256)
  --rate N        at most so many requests a second to each host
  -m T            limit each item, from when it is first sent
It also takes a request's flags for headers, credentials, retries, redirects,
TLS and proxies, and --output-dir and --create-dirs. See rebound --help all.
` + flags.PolicyHelp + `Exit: 0 all succeeded; else 3 if a write may have been applied; else 75 if a
failure might pass; else 1. 2 is usage. Ctrl-C lets the items under way end.
`

// maxParallel keeps a slip of the finger from using up the machine's ports.
const maxParallel = 10_000

// options is the command line of `rebound batch`.
type options struct {
	fetch.Shared
	list     string // - is stdin
	journal  string
	parallel int
	rate     float64
}

func parseOptions(out *console.Console, args []string) (*options, error) {
	o := &options{list: "-", parallel: 256}
	f := o.FlagSet(help, out)
	f.Func("journal", "", flags.OnePath(&o.journal))
	f.Func("parallel", "", flags.Into(&o.parallel, parseParallel))
	f.Func("rate", "", flags.Into(&o.rate, parseRate))
	if err := f.Read(args); err != nil {
		return nil, err
	}
	switch f.NArg() {
	case 0:
	case 1:
		o.list = f.Arg(0)
	default:
		return nil, exit.Usagef("expected one list but got %d; join them with cat", f.NArg())
	}
	if o.list == "-" && o.ReadsStdin() {
		return nil, exit.Usagef("-H @- needs the list in a file, since both would read stdin")
	}
	return o, nil
}

func parseParallel(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 || n > maxParallel {
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, maxParallel)
	}
	return n, nil
}

func parseRate(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(text), "/s"), 64)
	if err != nil || !(n > 0) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number of requests a second, such as 10 or 0.5", text)
	}
	return n, nil
}
