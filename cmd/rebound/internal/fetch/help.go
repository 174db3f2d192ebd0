package fetch

import "github.com/rebound/rebound/cmd/rebound/internal/flags"

const help = `Usage: rebound [flags] URL      also: rebound exec --help, rebound plan --help
Send an HTTP request as curl -f would, and retry when that is safe.
  rebound -L -o app.tgz https://example.com/app.tgz
  rebound --json '{"text":"deployed"}' https://example.com/hook
As in curl:
  -X METHOD   -H 'Name: value'   -u USER:PASSWORD   --cacert FILE
  -d, --data-binary, --json DATA   POST it; @FILE reads a file and @- stdin
  -T FILE   PUT it; - is stdin            -o FILE  save, once it is whole
  -L        follow redirects              -m T     limit the whole run
  -s        be silent; -S shows errors    -f       always on
` + flags.PolicyHelp + `  --stall-timeout T       resume a download after this much silence (60s)
  --retry-status 408,500  retry these too, beside 429, 502, 503 and 504
  --idempotent            a POST or PATCH is safe to send twice
By default a try has 30s to get an answer, and the budget is 2m or more.
Exit: 0 success, 1 permanent failure, 2 usage, 3 a write may have been applied,
75 still failing when the retries ran out, 128+n signal. Version: --version
`
