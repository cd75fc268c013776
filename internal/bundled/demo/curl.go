package demo

import (
	"encoding/json"
	"fmt"
	"os/exec"

	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/sources"
)

// curl prints a command, runs that very text, and prints the changes in its answer.
func (s *stage) curl(hint sources.Hint) {
	s.do(func() error {
		answer, err := s.send(hint)
		for _, change := range answer.Changes {
			s.print("  %s %s", change.Function, report.Line(change.Change))
		}
		return err
	})
}

func (s *stage) send(hint sources.Hint) (answer report.Report, err error) {
	to, err := sender.New(s.runner.ServiceURL(s.function.Name))
	if err != nil {
		return answer, err
	}
	e := hint.Event("demo")
	command, err := to.Curl(e, "")
	if err != nil {
		return answer, err
	}
	s.print("  $ %s", command)
	if _, missing := exec.LookPath("curl"); missing != nil {
		s.print("  (curl is not installed, so the demo sends the same event itself)")
		reply, err := to.Send(s.ctx, e)
		return reply.Report, err
	}
	shell := exec.CommandContext(s.ctx, "sh", "-c", command)
	shell.Env = append(shell.Environ(), "no_proxy=127.0.0.1")
	output, err := shell.CombinedOutput()
	if err == nil && len(output) > 0 {
		err = json.Unmarshal(output, &answer)
	}
	if err != nil {
		return answer, fmt.Errorf("curl: %w: %s", err, output)
	}
	return answer, nil
}
