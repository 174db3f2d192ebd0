package flags

import "runtime/debug"

// PolicyHelp describes the shared flags.
const PolicyHelp = `Retries (T is 1m30s or plain seconds; none lifts a limit):
  --attempts N     tries in all (5)       --schedule T,...   list the waits
  --delay T        first wait (1s)        --jitter LOW,HIGH  spread (1,2)
  --multiplier X   its growth (2)         --attempt-timeout T  limit one try
  --max-delay T    longest wait (30s)     --budget T         limit them all
`

// Version returns the version of the module that was built.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
