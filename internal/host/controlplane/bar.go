package controlplane

import (
	"fmt"
	"io"
	"strings"

	"lull.dev/lull/internal/base/terminal"
)

const barWidth = 40

// bar shows how much of a download has come. It redraws one line on a terminal, and elsewhere prints a line for each quarter.
type bar struct {
	out io.Writer
	// total is negative if the server did not give it, and nothing is then drawn.
	total, done  int64
	steps, shown int64
	inPlace      bool
}

func newBar(out io.Writer, total int64) *bar {
	if terminal.Is(out) {
		return &bar{out: out, total: total, steps: 100, inPlace: true}
	}
	return &bar{out: out, total: total, steps: 4}
}

func (b *bar) add(bytes int) {
	b.done += int64(bytes)
	if b.total <= 0 || b.done*b.steps/b.total == b.shown {
		return
	}
	b.shown = b.done * b.steps / b.total
	filled := strings.Repeat("=", int(b.done*barWidth/b.total))
	line := fmt.Sprintf("  [%-*s] %d of %d MiB", barWidth, filled, b.done>>20, b.total>>20)
	if b.inPlace {
		fmt.Fprint(b.out, "\r", line)
	} else {
		fmt.Fprintln(b.out, line)
	}
}

func (b *bar) end() {
	if b.inPlace && b.shown > 0 {
		fmt.Fprintln(b.out)
	}
}
