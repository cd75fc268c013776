package rig

import (
	"fmt"
	"io"
	"os"
	"sync"
)

// buildProgress shows a first build of the control plane on the terminal, if
// there is one: go test holds a package's output back until it has ended.
type buildProgress struct {
	once sync.Once
	to   io.Writer
}

func (p *buildProgress) Write(text []byte) (int, error) {
	p.once.Do(func() {
		p.to = os.Stderr
		if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			p.to = terminal
		}
		fmt.Fprintln(p.to, "The tests need a control plane. If go test times out before it is built, run it again with -timeout 30m.")
	})
	return p.to.Write(text)
}
