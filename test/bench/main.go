// Command bench measures lull beside controller-runtime, on one real API
// server, and prints the tables of docs/performance.md. Run it with `make bench`.
package main

import (
	"context"
	"encoding/json"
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

type measure struct {
	name string
	run  func(*cluster, context.Context, *sizeResults, options) error
}

// measures are in the order that they run. The day comes last, since it
// replaces pods and nodes.
var measures = []measure{
	{"sweep", (*cluster).measureSweeps},
	{"launch", (*cluster).measureLaunches},
	{"warm", (*cluster).measureWarm},
	{"noise", (*cluster).measureNoise},
	{"day", (*cluster).measureDay},
}

type options struct {
	lull, save, load string
	docs             bool
	rounds           int
	// sizes count nodes, and ascend: the one cluster grows through them.
	sizes    []int
	measures []string
}

func (o options) isLargest(nodes int) bool { return nodes == slices.Max(o.sizes) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	o, err := parseOptions(os.Args[1:])
	if err == nil {
		err = run(ctx, o)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
}

func parseOptions(args []string) (o options, err error) {
	var known []string
	for _, m := range measures {
		known = append(known, m.name)
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&o.lull, "lull", root+"/bin/lull", "the binary to measure")
	sizes := flags.String("nodes", "100,1000", "the sizes of the cluster, each a multiple of 100")
	wanted := flags.String("measures", strings.Join(known, ","), "what to measure")
	flags.IntVar(&o.rounds, "rounds", 3, "how many turns each contender gets")
	flags.BoolVar(&o.docs, "docs", false, "rewrite the tables in "+page+", and the chart")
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
	o.sizes, o.measures = slices.Compact(o.sizes), strings.Split(*wanted, ",")
	for _, name := range o.measures {
		if !slices.Contains(known, name) {
			return o, fmt.Errorf("-measures has %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag: see -help", flags.Arg(0))
	case o.rounds < 1:
		return o, errors.New("-rounds must be at least 1")
	case o.docs && slices.ContainsFunc(known, func(name string) bool { return !slices.Contains(o.measures, name) }):
		return o, errors.New("-docs needs every measure: leave -measures out")
	}
	return o, nil
}

func run(ctx context.Context, o options) (err error) {
	var r *results
	if o.load != "" {
		r, err = loadResults(o.load)
	} else {
		r, err = measureAll(ctx, o)
	}
	if err != nil {
		return err
	}
	for _, s := range r.sections() {
		if s.text != "" {
			fmt.Printf("\n%s", s.text)
		}
	}
	if o.save != "" {
		data, err := json.Marshal(r)
		if err != nil {
			return err
		}
		if err := os.WriteFile(o.save, data, 0o644); err != nil {
			return err
		}
	}
	if o.docs {
		return r.rewriteDocs()
	}
	return nil
}

func loadResults(path string) (*results, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r results
	if err := json.Unmarshal(data, &r); err != nil || len(r.Sizes) == 0 {
		return nil, fmt.Errorf("%s is not a file that -save wrote", path)
	}
	return &r, nil
}

func measureAll(ctx context.Context, o options) (*results, error) {
	load, err := loadAverage()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "lull-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	progress("building the peer, and lull without the AWS SDK")
	programs, err := buildPrograms(ctx, o.lull, dir)
	if err != nil {
		return nil, err
	}
	c, err := startCluster(ctx, programs, dir)
	if err != nil {
		return nil, err
	}
	defer c.stop()
	r := &results{}
	for _, nodes := range o.sizes {
		progress("growing to %s nodes and %s pods", count(nodes), count(nodes*podsPerNode))
		if err := c.grow(ctx, nodes); err != nil {
			return nil, fmt.Errorf("fill the cluster: %w", err)
		}
		size := &sizeResults{Nodes: nodes, Contenders: map[contender]*contenderResults{}}
		r.Sizes = append(r.Sizes, size)
		for _, m := range measures {
			if !slices.Contains(o.measures, m.name) {
				continue
			}
			progress("measuring: %s", m.name)
			if err := m.run(c, ctx, size, o); err != nil {
				return nil, fmt.Errorf("%s: %w", m.name, err)
			}
		}
	}
	progress("done")
	r.Machine, err = c.describe(load)
	return r, err
}

func progress(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
