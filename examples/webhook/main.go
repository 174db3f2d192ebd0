// Webhook delivers signed webhooks from a durable queue. River keeps each
// delivery and does the waiting; rebound makes each try, judges it and says
// how long to wait. Run it with no arguments for a demonstration.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/riverqueue/river"
)

const usage = `Usage:
  webhook                   show it all, on loopback and a shortened schedule
  webhook send URL < FILE   queue the JSON in FILE for URL, and print its id
  webhook work              deliver until interrupted
  webhook dead              list the dead letters: id, time, tries, host, cause
  webhook replay ID         queue a dead letter again, under the same id

Environment:
  WEBHOOK_DB       a SQLite file (default webhook.db) or a postgres:// URL
  WEBHOOK_SECRET   the key that work signs with: whsec_, then 24 or more bytes in base64
`

var errUsage = errors.New("unknown command, or wrong number of arguments")

func main() { os.Exit(run(os.Args[1:], realPace())) }

// run returns the exit status.
func run(args []string, p pace) int {
	err := dispatch(context.Background(), args, p)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "webhook:", err)
	if errors.Is(err, errUsage) {
		fmt.Fprint(os.Stderr, "\n", usage)
		return 2
	}
	return 1
}

func dispatch(ctx context.Context, args []string, p pace) error {
	if len(args) == 0 {
		return demo(untilSignal(ctx), os.Stdout)
	}
	// Settings come from the environment because both can hold a secret.
	db := cmp.Or(os.Getenv("WEBHOOK_DB"), "webhook.db")
	switch command, args := args[0], args[1:]; {
	case command == "send" && len(args) == 1:
		return send(ctx, db, args[0], os.Stdin)
	case command == "work" && len(args) == 0:
		return work(untilSignal(ctx), db, os.Getenv("WEBHOOK_SECRET"), p)
	case command == "dead" && len(args) == 0:
		return withQueue(ctx, db, &river.Config{}, func(q *queue) error { return q.listDead(ctx, os.Stdout) })
	case command == "replay" && len(args) == 1:
		return withQueue(ctx, db, &river.Config{}, func(q *queue) error { return q.replay(ctx, args[0]) })
	case command == "help" || command == "-h" || command == "-help" || command == "--help":
		fmt.Print(usage)
		return nil
	}
	return errUsage
}

func send(ctx context.Context, db, url string, payload io.Reader) error {
	d, err := newDelivery(url, payload)
	if err != nil {
		return err
	}
	return withQueue(ctx, db, &river.Config{}, func(q *queue) error {
		if err := q.add(ctx, d); err != nil {
			return err
		}
		fmt.Println(d.ID)
		return nil
	})
}

func work(ctx context.Context, db, secret string, p pace) error {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	w, err := newWorker(secret, p, log)
	if err != nil {
		return err
	}
	return withQueue(ctx, db, w.riverConfig(), func(q *queue) error {
		if err := q.Start(ctx); err != nil {
			return err
		}
		log.Info("working")
		<-q.Stopped()
		return nil
	})
}

// untilSignal returns a context that the first interrupt ends. A second one
// ends the process.
func untilSignal(ctx context.Context) context.Context {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}
