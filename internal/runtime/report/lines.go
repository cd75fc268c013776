package report

import (
	"slices"
	"sort"

	"github.com/pmezard/go-difflib/difflib"
)

// window is the most lines that difflib is given at once, since its time grows
// with their square or worse.
const window = 64

// run is lines that were all kept (" "), removed ("-") or added ("+").
type run struct {
	sign  string
	lines []string
}

type script []run

func (s *script) add(sign string, lines []string) {
	switch last := len(*s) - 1; {
	case len(lines) == 0:
	case last >= 0 && (*s)[last].sign == sign:
		(*s)[last].lines = append((*s)[last].lines, lines...)
	case last >= 1 && sign == "-" && (*s)[last].sign == "+" && (*s)[last-1].sign == "-":
		(*s)[last-1].lines = append((*s)[last-1].lines, lines...)
	default:
		*s = append(*s, run{sign, slices.Clone(lines)})
	}
}

// diffLines turns a into b, in time that grows about as their length does.
func diffLines(a, b []string) []run {
	var s script
	var done anchor
	for _, at := range anchors(a, b) {
		s.between(a[done.a:at.a], b[done.b:at.b])
		s.add(" ", a[at.a:at.a+1])
		done = anchor{at.a + 1, at.b + 1}
	}
	s.between(a[done.a:], b[done.b:])
	return s
}

// between compares a window at a time, and goes on from its last match.
func (s *script) between(a, b []string) {
	tail := 0
	for tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	a, b, same := a[:len(a)-tail], b[:len(b)-tail], a[len(a)-tail:]
	for len(a) > 0 && len(b) > 0 {
		if a[0] == b[0] {
			s.add(" ", a[:1])
			a, b = a[1:], b[1:]
			continue
		}
		codes := difflib.NewMatcher(a[:min(len(a), window)], b[:min(len(b), window)]).GetOpCodes()
		if len(codes) > 1 && codes[len(codes)-1].Tag != 'e' {
			codes = codes[:len(codes)-1]
		}
		for _, code := range codes {
			if code.Tag == 'e' {
				s.add(" ", a[code.I1:code.I2])
			} else {
				s.add("-", a[code.I1:code.I2])
				s.add("+", b[code.J1:code.J2])
			}
		}
		last := codes[len(codes)-1]
		a, b = a[last.I2:], b[last.J2:]
	}
	s.add("-", a)
	s.add("+", b)
	s.add(" ", same)
}

// anchor is the places of one line in two texts.
type anchor struct{ a, b int }

// anchors are the most lines that each text has once, and both in the same order.
// They keep the texts aligned across an edit that is longer than a window.
func anchors(a, b []string) []anchor {
	type sighting struct{ inA, inB, placeInB int }
	seen := make(map[string]sighting, len(a))
	for _, line := range a {
		seen[line] = sighting{inA: seen[line].inA + 1}
	}
	for i, line := range b {
		if s, ok := seen[line]; ok {
			seen[line] = sighting{s.inA, s.inB + 1, i}
		}
	}
	type link struct {
		anchor
		before *link
	}
	// ends has, for each length, the chain that ends earliest in b.
	ends := []*link{nil}
	for i, line := range a {
		if s := seen[line]; s.inA == 1 && s.inB == 1 {
			length := 1 + sort.Search(len(ends)-1, func(n int) bool { return ends[n+1].b > s.placeInB })
			if length == len(ends) {
				ends = append(ends, nil)
			}
			ends[length] = &link{anchor{i, s.placeInB}, ends[length-1]}
		}
	}
	var chain []anchor
	for at := ends[len(ends)-1]; at != nil; at = at.before {
		chain = append(chain, at.anchor)
	}
	slices.Reverse(chain)
	return chain
}
