// Command rebound gives scripts the retry policy of package rebound.
//
//	rebound [flags] URL                       send an HTTP request
//	rebound curl ARGS                         the same, with curl's defaults and exit codes
//	rebound batch [flags] [FILE]              send one for each line of a list
//	rebound exec [flags] -- COMMAND [ARG...]  run a command until it succeeds
//	rebound plan [flags]                      print the waits that the flags give
//
// Its manual is docs/command.md.
package main

import (
	"errors"
	"os"
	"slices"

	"github.com/rebound/rebound/cmd/rebound/internal/batch"
	"github.com/rebound/rebound/cmd/rebound/internal/console"
	"github.com/rebound/rebound/cmd/rebound/internal/exec"
	"github.com/rebound/rebound/cmd/rebound/internal/exit"
	"github.com/rebound/rebound/cmd/rebound/internal/fetch"
	"github.com/rebound/rebound/cmd/rebound/internal/flags"
	"github.com/rebound/rebound/cmd/rebound/internal/plan"
	"github.com/rebound/rebound/cmd/rebound/internal/stdio"
)

func main() {
	stdio.KeepStdoutClosed()
	ctx, out := exit.WatchSignals(), new(console.Console)
	err := run(ctx, out, os.Args[1:])
	if err == nil {
		return
	}
	out.Fail(err)
	if sig, ok := exit.InterruptedBy(ctx); ok {
		exit.By(sig)
	}
	os.Exit(exit.Code(err))
}

func run(ctx *exit.Signals, out *console.Console, args []string) error {
	if len(args) == 0 {
		return exit.Usagef("no URL given")
	}
	var err error
	switch args[0] {
	case "curl":
		err = fetch.RunCurl(ctx, out, args[1:])
	case "batch":
		err = batch.Run(ctx, out, args[1:])
	case "exec":
		err = exec.Run(ctx, out, args[1:])
	case "plan":
		err = plan.Run(args[1:])
	case "help": // or it would be taken for a host
		return run(ctx, out, slices.Concat(args[1:], []string{"--help"}))
	default:
		err = fetch.Run(ctx, out, args)
	}
	if errors.Is(err, flags.ErrAnswered) {
		return nil
	}
	return err
}
