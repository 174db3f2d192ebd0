package plan

import "github.com/rebound/rebound/cmd/rebound/internal/flags"

const help = `Usage: rebound plan [flags]
Print the waits that the flags give, and when they give up. Nothing is sent.
  rebound plan --attempts 10 --budget 2m
  rebound plan --schedule 30s,1m,5m --jitter 0.8,1.2
` + flags.PolicyHelp
