// Package preview shows what an operator or a function would change in a cluster, by letting it change a copy. It never writes to
// the cluster itself.
package preview

import (
	"context"
	"fmt"
	"io"

	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/replica"
	"lull.dev/lull/internal/runtime/report"
)

// Options are what every preview takes.
type Options struct {
	Cluster *rest.Config
	// Apply are put into the copy first. Namespace is that of those which name none.
	Apply     []objectfile.Object
	Namespace string
	// Progress is told about what takes long.
	Progress io.Writer
}

// session is a copy to which the user's objects have been applied.
type session struct {
	*replica.Replica
	// applied is what the user's objects changed, and earlier is what the operator wrote before the last of them was applied.
	applied, earlier []replica.Difference
	webhooks         webhooks
}

// start leaves the objects that wait for the operator's webhooks to a later [session.apply].
func (o Options) start(ctx context.Context, own webhooks) (*session, error) {
	copied, err := replica.Start(ctx, o.Cluster, replica.Options{Progress: o.Progress, Webhooks: own.exist()})
	if err != nil {
		return nil, err
	}
	s := &session{Replica: copied, webhooks: own}
	if err := s.apply(ctx, o, o.Apply[:len(o.Apply)-len(own.waiting)]); err != nil {
		copied.Stop()
		return nil, err
	}
	return s, nil
}

func (s *session) apply(ctx context.Context, o Options, objects []objectfile.Object) error {
	earlier, applied, err := s.Apply(ctx, objects, o.Namespace)
	if err != nil {
		// A refusal may quote a value.
		secrets, _ := s.secrets(ctx, o.Apply, nil)
		return secrets.Error(err)
	}
	s.earlier, s.applied = earlier, append(s.applied, applied...)
	return nil
}

// Functions previews functions that plan by themselves, against a copy that has the
// objects to apply. plan is given the credentials of that copy.
func Functions(ctx context.Context, o Options, plan func(*rest.Config) (report.Report, error)) (report.Report, error) {
	s, err := o.start(ctx, webhooks{})
	if err != nil {
		return report.Of(nil), err
	}
	defer s.Stop()
	config, err := s.Listen()
	if err != nil {
		return report.Of(nil), err
	}
	done, failed := plan(config)
	secrets, err := s.secrets(ctx, o.Apply, nil)
	if err != nil {
		return report.Of(nil), fmt.Errorf("read the copy: %w", err)
	}
	done.Applied = changesOf(s.applied, secrets)
	for _, text := range s.unaskedWebhooks(ctx, s.applied) {
		done.Notes = append(done.Notes, report.Note{Function: "plan", Text: text})
	}
	return done, secrets.Error(failed)
}
