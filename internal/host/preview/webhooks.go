package preview

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/replica"
	"lull.dev/lull/internal/host/sandbox"
	"lull.dev/lull/internal/stored/declaration"
)

// webhooks are the admission webhooks that the operator itself serves, as its manifests show them.
type webhooks struct {
	operator declaration.Operator
	// waiting are the objects to apply once it can be asked about them.
	waiting []objectfile.Object
	process *atomic.Pointer[sandbox.Process]
}

// webhooks finds the operator's own. If it has any, the user's objects in o wait until those can be called.
func (op Operator) webhooks(o Options) (none webhooks, _ error) {
	if op.Release == nil {
		return none, nil
	}
	found, err := op.Release.Webhooks()
	if err != nil || len(found.Configurations) == 0 {
		return none, err
	}
	operator := declaration.Operator{Namespace: op.Release.Namespace(), Webhooks: found.Services}
	return webhooks{operator: operator, waiting: o.Apply, process: new(atomic.Pointer[sandbox.Process])}, nil
}

func (w webhooks) exist() bool { return len(w.operator.Webhooks) > 0 }

func (w webhooks) has(hook admissionv1.ValidatingWebhook) bool {
	to := hook.ClientConfig.Service
	return to != nil && to.Namespace == w.operator.Namespace && w.operator.HasWebhook(to.Name)
}

// dial waits for an operator that writes before it listens.
func (w webhooks) dial(ctx context.Context, webhook declaration.Webhook) (net.Conn, error) {
	process := w.process.Load()
	for process != nil {
		conn, err := process.Dial(uint16(webhook.Target))
		if err == nil {
			return conn, nil
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-process.Exited:
			process = nil
		case <-time.After(poll):
		}
	}
	return nil, errors.New("it is not running")
}

// applyWaiting applies the objects that have waited for the operator's webhooks, unless the operator has ended.
func (s *session) applyWaiting(ctx context.Context, o Options, process *sandbox.Process) (applied bool, _ error) {
	select {
	case <-process.Exited:
		return false, nil
	default:
	}
	waiting := s.webhooks.waiting
	if s.webhooks.waiting = nil; len(waiting) == 0 {
		return false, nil
	}
	return true, s.apply(ctx, o, waiting)
}

// checkApplied fails if the operator ended while objects were still waiting for its webhooks.
func (s *session) checkApplied(ctx context.Context, o Options, ran outcome) error {
	if len(s.webhooks.waiting) == 0 {
		return nil
	}
	secrets, _ := s.secrets(ctx, o.Apply, nil)
	return secrets.Error(fmt.Errorf("the operator's webhooks could not be asked about --apply: %s", ran.ended))
}

// written gives the operator's writes, as one difference for each object. An object appears twice if the user's files changed it
// between two of those writes.
func (s *session) written(ctx context.Context) ([]replica.Difference, error) {
	later, err := s.Differences(ctx)
	written := slices.Clone(s.earlier)
	at := map[string]int{}
	for i, d := range written {
		if d.After != nil {
			at[string(d.After.GetUID())+d.After.GetResourceVersion()] = i
		}
	}
	for _, d := range later {
		if d.Before != nil {
			if i, follows := at[string(d.Before.GetUID())+d.Before.GetResourceVersion()]; follows {
				written[i].After = d.After
				continue
			}
		}
		written = append(written, d)
	}
	return slices.DeleteFunc(written, func(d replica.Difference) bool { return d.Before == nil && d.After == nil }), err
}
