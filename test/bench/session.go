package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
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

	programs     programs
	dir, machine string

	failures []error
	missed   []string
}

func (s *session) measure(ctx context.Context) (err error) {
	s.machine, err = describeMachine()
	if err != nil {
		return err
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
			s.measureCosts(ctx, p)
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
	for _, nodes := range s.sizes {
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
			if s.isLargest(nodes) {
				s.finish(p)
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

func (s *session) finish(p part) {
	s.results.Measured[p.name] = s.machine
	if s.save != "" {
		data, err := json.Marshal(s.results)
		if err == nil {
			err = os.WriteFile(s.save, data, 0o644)
		}
		s.fail("-save", err)
	}
	s.report(p)
}

func (s *session) report(p part) {
	sections := p.sections(s.results)
	for _, section := range sections {
		if section.file == page {
			fmt.Fprintf(s.out, "\n%s", section.text)
		}
	}
	s.missed = append(s.missed, p.targets(s.results).missed()...)
	if s.docs {
		for _, section := range sections {
			s.fail("-docs", section.write())
		}
	}
}

func (s *session) reportSaved() error {
	data, err := os.ReadFile(s.load)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, s.results); err != nil || len(s.results.Measured) == 0 {
		return fmt.Errorf("%s is not a file that -save wrote", s.load)
	}
	for _, p := range parts() {
		if s.results.Measured[p.name] != "" {
			s.report(p)
		}
	}
	return s.outcome()
}

func (s *session) outcome() error {
	if len(s.failures) == 0 && len(s.missed) > 0 {
		return fmt.Errorf("%w:\n  %s", errMissed, strings.Join(s.missed, "\n  "))
	}
	return errors.Join(s.failures...)
}
