package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
)

var errMissed = errors.New("missed")

// session is one run. It reports each part as soon as that has ended, so a
// later failure loses nothing.
type session struct {
	options
	out     io.Writer
	results *results

	programs programs
	dir      string

	failures []error
	missed   []string
}

func (s *session) measure(ctx context.Context) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark needs Linux, whose /proc it reads")
	}
	s.dir, err = os.MkdirTemp("", "lull-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(s.dir)
	s.programs.lull, err = unpack(s.lull, s.dir)
	if err != nil {
		return fmt.Errorf("-lull: %w: run make build", err)
	}
	shared := slices.DeleteFunc(slices.Clone(s.parts), func(p part) bool { return p.measure == nil })
	if len(shared) > 0 {
		s.fail("the shared cluster", s.measureShared(ctx, shared))
	}
	for _, p := range s.parts {
		if p.measure == nil {
			s.fail(p.name, s.measureCosts(ctx, p))
		}
	}
	progress("done")
	return s.outcome()
}

func (s *session) measureShared(ctx context.Context, shared []part) error {
	c, err := startCluster(ctx, s.programs, s.dir, setup{})
	if err != nil {
		return err
	}
	defer c.stop()
	for _, nodes := range []int{fewNodes, s.nodes} {
		progress("growing to %s nodes and %s pods", count(nodes), count(nodes*podsPerNode))
		if err := c.grow(ctx, nodes); err != nil {
			return fmt.Errorf("fill it: %w", err)
		}
		size := &sizeResults{Nodes: nodes, Contenders: map[contender]*contenderResults{}}
		s.results.Sizes = append(s.results.Sizes, size)
		var sound []part
		for _, p := range shared {
			progress("measuring: %s", p.name)
			if err := p.measure(c, ctx, size, s.options); err != nil {
				s.fail(p.name, err)
				continue
			}
			sound = append(sound, p)
			if nodes == s.nodes {
				s.report(p)
			}
		}
		shared = sound
	}
	return nil
}

func (s *session) fail(what string, err error) {
	if err != nil {
		progress("FAILED: %s: %v", what, err)
		s.failures = append(s.failures, fmt.Errorf("%s: %w", what, err))
	}
}

func (s *session) report(p part) {
	for _, section := range p.tables(s.results) {
		if section.file == page {
			fmt.Fprintf(s.out, "\n%s", section.text)
		}
		if s.docs {
			s.fail("-docs", section.write())
		}
	}
	judged := p.targets(s.results)
	fmt.Fprintf(s.out, "\n%s", judged)
	s.missed = append(s.missed, judged.missed()...)
}

func (s *session) outcome() error {
	if len(s.failures) == 0 && len(s.missed) > 0 {
		return fmt.Errorf("%w:\n  %s", errMissed, strings.Join(s.missed, "\n  "))
	}
	return errors.Join(s.failures...)
}
