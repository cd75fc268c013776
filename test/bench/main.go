// Command bench measures lull beside controller-runtime, on a real API server,
// and prints the tables of docs/performance.md. Run it with `make bench`.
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
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type options struct {
	lull, save, load string
	docs             bool
	rounds, shrink   int
	// sizes count nodes, and ascend: the one cluster grows through them.
	sizes []int
	parts []part
}

func (o options) isLargest(nodes int) bool { return nodes == slices.Max(o.sizes) }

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
	s := &session{options: o, out: os.Stdout, results: &results{Measured: map[string]string{}, Costs: map[string]targets{}}}
	if o.load != "" {
		return s.reportSaved()
	}
	return s.measure(ctx)
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&o.lull, "lull", root+"/bin/lull", "the binary to measure")
	sizes := flags.String("nodes", "100,1000", "the sizes of the cluster, each a multiple of 100")
	wanted := flags.String("measures", "sweep,noise,day,operator,plan,speed,shared,cost", "what to measure; there is also cost-large")
	flags.IntVar(&o.rounds, "rounds", 3, "how many turns each contender gets")
	flags.IntVar(&o.shrink, "shrink", 1, "divide the sizes of cost and cost-large by this, for a quick try")
	flags.BoolVar(&o.docs, "docs", false, "rewrite each measure's tables in "+page+" and "+readme)
	flags.StringVar(&o.save, "save", "", "write every sample to this JSON file")
	flags.StringVar(&o.load, "load", "", "measure nothing, and report on a file that -save wrote")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	for size := range strings.SplitSeq(*sizes, ",") {
		nodes, err := strconv.Atoi(strings.TrimSpace(size))
		if err != nil || nodes < 100 || nodes > 5000 || nodes%100 != 0 {
			return o, fmt.Errorf("-nodes has %q: give multiples of 100, up to 5000", size)
		}
		o.sizes = append(o.sizes, nodes)
	}
	slices.Sort(o.sizes)
	o.sizes = slices.Compact(o.sizes)
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag: see -help", flags.Arg(0))
	case o.rounds < 1 || o.shrink < 1:
		return o, errors.New("-rounds and -shrink must be at least 1")
	case o.docs && o.shrink > 1:
		return o, errors.New("-docs needs the full sizes: leave -shrink out")
	}
	o.parts, err = partsNamed(strings.Split(*wanted, ","))
	return o, err
}

func progress(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
