// Command bench measures lull beside controller-runtime, on a real API server,
// and prints the tables of docs/performance.md with their targets. Run it with `make bench`.
//
// It exits with 1 if a target is missed, and with 2 if a measure fails.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

// fewNodes is the size that the cluster has first, to show what grows with it.
const fewNodes = 100

type options struct {
	lull                 string
	docs                 bool
	nodes, rounds, scale int
	parts                []part
}

// closeRounds is for times that are near their targets, which need more pairs to be told apart.
func (o options) closeRounds() int { return o.rounds + 2 }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
	}
	os.Exit(exitCode(err))
}

func exitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errMissed):
		return 1
	}
	return 2
}

func run(ctx context.Context, args []string) error {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	s := &session{options: o, out: os.Stdout, results: &results{}}
	return s.measure(ctx)
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&o.lull, "lull", root+"/bin/lull", "the binary to measure")
	wanted := flags.String("measures", "sweep,day,operator,plan,speed,source,cost", "what to measure")
	flags.IntVar(&o.nodes, "nodes", 1000, "the size that the cluster grows to")
	flags.IntVar(&o.rounds, "rounds", 3, "how many turns each contender gets")
	flags.IntVar(&o.scale, "scale", 1, "multiply the sizes of cost by this; 10 needs 8 GiB")
	flags.BoolVar(&o.docs, "docs", false, "rewrite each part's figures in "+page+", "+readme+" and "+dayPicture)
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag: see -help", flags.Arg(0))
	case o.nodes <= fewNodes || o.nodes > 5000 || o.nodes%100 != 0:
		return o, fmt.Errorf("-nodes is %d: give a multiple of 100, from 200 to 5000", o.nodes)
	case o.rounds < 1 || o.scale < 1:
		return o, errors.New("-rounds and -scale must be at least 1")
	}
	o.parts, err = partsNamed(strings.Split(*wanted, ","))
	return o, err
}

func progress(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
