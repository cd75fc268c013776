package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lull.dev/lull/sources"
)

var ping = sources.Hint{Sweep: true}

// sweepAll runs `lull sweep` for each function.
func (c *cluster) sweepAll(ctx context.Context) error {
	return inParallel(ctx, 0, len(c.install.Selected), func(ctx context.Context, i int) error {
		return c.sweepByCommand(ctx, c.install.Selected[i].Name)
	})
}

func (c *cluster) sweepByCommand(ctx context.Context, name string) error {
	p, err := c.prepareFunction(ctx, name, nil, "sweep")
	if err != nil {
		return err
	}
	defer p.stop()
	if err := p.start(); err != nil {
		return err
	}
	select {
	case <-p.running.Exited:
	case <-ctx.Done():
		return ctx.Err()
	}
	if !p.command.ProcessState.Success() {
		return p.failure()
	}
	return nil
}

// measureSweeps wakes each function with a ping, as its PingSource would.
func (c *cluster) measureSweeps(ctx context.Context, into *sizeResults, o options) error {
	for _, fn := range c.install.Selected {
		result := sweepResults{Function: fn.Name}
		for range o.rounds {
			if err := c.sweep(ctx, &result); err != nil {
				return fmt.Errorf("%s: %w", fn.Name, err)
			}
		}
		into.Sweeps = append(into.Sweeps, result)
	}
	return nil
}

func (c *cluster) sweep(ctx context.Context, into *sweepResults) error {
	counter, err := c.newCounter()
	if err != nil {
		return err
	}
	defer counter.Close()
	p, err := c.startFunction(ctx, into.Function, counter)
	if err != nil {
		return err
	}
	defer p.stop()
	earlier, began := len(c.ec2.Calls()), time.Now()
	if err := p.send(ctx, ping); err != nil {
		return errors.Join(err, p.failure())
	}
	into.Took = append(into.Took, milliseconds(time.Since(began)))
	// A function that ignored the ping would meet every target.
	stored, err := c.recordOf(ctx, into.Function)
	if err != nil {
		return err
	}
	if stored.LastSweep.Before(began.Truncate(time.Second)) {
		return errors.New("its Lease shows no complete sweep")
	}
	into.Bytes = max(into.Bytes, int(counter.bytes.Load()))
	ec2Calls := c.ec2.Calls()[earlier:]
	for _, call := range ec2Calls {
		if call.IsWrite() {
			into.Writes++
		}
	}
	into.Writes += int(counter.writes.Load())
	into.Calls, into.EC2Calls = max(into.Calls, int(counter.calls.Load())), max(into.EC2Calls, len(ec2Calls))
	used, err := p.memory(peak)
	into.Memory = append(into.Memory, used)
	return err
}
