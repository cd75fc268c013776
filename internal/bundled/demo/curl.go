package demo

import (
	"fmt"
	"os/exec"

	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/sources"
)

// curl prints a command, and runs that very text. The runner reports what it did.
func (s *stage) curl(hint sources.Hint) {
	s.do(func() error {
		to, err := sender.New(s.runner.ServiceURL(s.function.Name))
		if err != nil {
			return err
		}
		e := hint.Event("demo")
		command, err := to.Curl(e, "")
		if err != nil {
			return err
		}
		s.print("  $ %s", command)
		if _, missing := exec.LookPath("curl"); missing != nil {
			s.print("  (curl is not installed, so the demo sends the same event itself)")
			_, err := to.Send(s.ctx, e)
			return err
		}
		shell := exec.CommandContext(s.ctx, "sh", "-c", command)
		shell.Env = append(shell.Environ(), "no_proxy=127.0.0.1")
		if output, err := shell.CombinedOutput(); err != nil {
			return fmt.Errorf("curl: %w: %s", err, output)
		}
		return nil
	})
}
