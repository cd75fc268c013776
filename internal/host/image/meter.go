package image

import (
	"fmt"
	"io"
	"time"
)

// quiet is how long unpacking may take before a line says how it goes. Later lines are further apart.
var quiet = 2 * time.Second

// meter writes whole lines, which suit a terminal and a CI log alike.
type meter struct {
	out         io.Writer
	name        string
	done, total int64
	next        time.Time
}

func newMeter(out io.Writer, name string, total int64) *meter {
	return &meter{out: out, name: name, total: total, next: time.Now().Add(quiet)}
}

// count gives a reader whose bytes are counted as done.
func (m *meter) count(from io.Reader) io.Reader { return io.TeeReader(from, m) }

func (m *meter) Write(data []byte) (int, error) {
	m.done += int64(len(data))
	if m.due() {
		fmt.Fprintf(m.out, "Unpacking %s: %d of %d MiB\n", m.name, m.done>>20, m.total>>20)
	}
	return len(data), nil
}

func (m *meter) waiting() {
	if m.due() {
		fmt.Fprintf(m.out, "Waiting for another run to unpack %s\n", m.name)
	}
}

func (m *meter) due() bool {
	now := time.Now()
	if now.Before(m.next) {
		return false
	}
	m.next = now.Add(2 * quiet)
	return true
}
