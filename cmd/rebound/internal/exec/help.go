package exec

import "github.com/rebound/rebound/cmd/rebound/internal/flags"

const help = `Usage: rebound exec [flags] -- COMMAND [ARG...]
Run a command, without a shell, until it exits 0.
  rebound exec -- git fetch origin
  rebound exec --attempt-timeout 10m --stop-on 2 -- make test
` + flags.PolicyHelp + `  --stop-on 1,64-78   exit codes not to retry, beside 126 and 127
Only a timeout or budget that is given applies; it ends the whole process tree.
Piped input is given to each attempt afresh. A pipe or file gets the output of
the final attempt only; add 2>&1 to see that of every attempt as it comes.
Exit: the last attempt's code, 124 if it timed out, 2 usage, 128+n signal.
`
