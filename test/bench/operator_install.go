package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/activator"
)

// withOperators installs copies of the peer, with no watch narrowed, in a namespace of their own.
func (c *cluster) withOperators(ctx context.Context, name string, copies int) (*cluster, error) {
	text := fmt.Appendf(nil, "namespace: lull-%s\nsource: quiet\nmode: apply\nfunctions:\n", name)
	for i := range copies {
		text = fmt.Appendf(text, "  %s-%d: {operator: {role: role.yaml}}\n", name, i)
	}
	path := filepath.Join(c.dir, name+".yaml")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(c.dir, "role.yaml"), fixture("operator-role.yaml"), 0o600); err != nil {
		return nil, err
	}
	file, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	install, err := file.Resolve(nil, nil, nil)
	if err != nil {
		return nil, err
	}
	return c.beside(ctx, install)
}

// prepareOperator gives the first operator's account to either way of running it.
func (c *cluster) prepareOperator(ctx context.Context, sleeps bool, args ...string) (*process, error) {
	command := append([]string{c.programs.peer}, args...)
	var variables map[string]string
	if sleeps {
		command = append([]string{c.programs.lull, "serve", "--"}, command...)
		for _, served := range ofType[*knative.Service](c.objects) {
			if served.Name == c.install.Selected[0].Name {
				variables = manifests.Environment(served.Spec.Template.Spec.PodSpec)
			}
		}
		delete(variables, service.AccountVariable)
	}
	return c.prepare(ctx, record.Name(c.install.Selected[0].Name), nil, variables, command...)
}

// sleeping is an operator under `lull serve`, with its source.
type sleeping struct {
	*activator.Activator
	view        *cluster
	pod, source *process
	broker      *httptest.Server
}

// startAsleep returns once the source's first sweep is over, and the operator is at zero.
func (c *cluster) startAsleep(ctx context.Context, args ...string) (_ *sleeping, err error) {
	s := &sleeping{view: c}
	if s.pod, err = c.prepareOperator(ctx, true, args...); err != nil {
		return nil, err
	}
	s.Activator = activator.New(s.pod.command.Args, s.pod.command.Env, s.pod.log, c.install.Selected[0].IdleWindow)
	s.broker = httptest.NewServer(s)
	began := time.Now()
	if s.source, err = c.startSource(ctx, s.broker.URL); err == nil {
		err = s.awaitZero(ctx, began)
	}
	if err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

// awaitZero waits for the end of a wake that came after some time.
func (s *sleeping) awaitZero(ctx context.Context, after time.Time) error {
	// The benchmark's own reads of the record would count as the operator's calls.
	err := await(ctx, "the operator's sleep", func(ctx context.Context) (bool, error) {
		if !s.ScaleToZero() {
			return false, nil
		}
		stored, err := s.view.recordOf(ctx, s.view.install.Selected[0].Name)
		return stored.Operator != nil && stored.Operator.Asleep && !stored.LastSweep.Before(after.Truncate(time.Second)), err
	})
	if err != nil {
		return fmt.Errorf("%w: %w", err, s.pod.failure())
	}
	return nil
}

// memory is lull's and the operator's together.
func (s *sleeping) memory() (total float64, _ error) {
	pod := s.Pod()
	if pod == nil {
		return 0, fmt.Errorf("the operator has no pod: %w", s.pod.failure())
	}
	family, err := familyOf(pod.Pid)
	if err == nil && len(family) != 2 {
		err = fmt.Errorf("the operator's pod has %d processes: %w", len(family), s.pod.failure())
	}
	for _, used := range family {
		total += used.resident
	}
	return total, err
}

func (s *sleeping) stop() {
	if s.source != nil {
		s.source.stop()
	}
	s.Close()
	s.broker.Close()
	s.pod.stop()
}
