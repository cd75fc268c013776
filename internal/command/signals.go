package command

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

var errInterrupted = errors.New("interrupted")

// untilSignalled ends on SIGINT, SIGTERM or SIGHUP, so that a command can clean
// up. A second SIGINT or SIGTERM ends the process at once.
func untilSignalled() context.Context {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// Asking for it would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		<-signals
		// The signal may have ended the reader of our output too.
		signal.Ignore(syscall.SIGPIPE)
		cancel(errInterrupted)
		for next := range signals {
			// A terminal that closes sends two: the shell's and the kernel's.
			if next != syscall.SIGHUP {
				os.Exit(1)
			}
		}
	}()
	return ctx
}

// interruptibly gives up on a read that nothing can cancel, as one of standard
// input is, when ctx ends.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
