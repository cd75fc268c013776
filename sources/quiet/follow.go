package quiet

import (
	"context"
	"log/slog"
	"maps"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
)

// followDeclarations serves the functions that are declared, until ctx ends.
func (s *Source) followDeclarations(ctx context.Context) {
	serve := func(wanted map[string]revision) { s.serve(ctx, wanted) }
	s.declarations.join(&member{consumer: &declarationFollower{log: s.options.Log, serve: serve}})
	s.declarations.run(ctx)
}

type declarationFollower struct {
	log   *slog.Logger
	serve func(map[string]revision)
	// wanted are by the name of the function.
	wanted map[string]revision
}

func (f *declarationFollower) remembers() bool { return true }

func (f *declarationFollower) beginList() { f.wanted = map[string]revision{} }

func (f *declarationFollower) listed(o object) error {
	d, err := declaration.Decode(o.Object.(*corev1.ConfigMap))
	switch {
	case err != nil:
		f.log.Error("a declaration cannot be used, so its function gets no events", "configMap", o.GetName(), "error", err)
	case d.Source == declaration.Quiet:
		wanted := revision{watches: d.Watches, mode: d.Mode, name: d.Revision, digest: d.Digest, operator: d.Operator}
		if d.Operator != nil {
			wanted.permissions = d.Permissions
		}
		f.wanted[d.Name] = wanted
	}
	return nil
}

func (f *declarationFollower) endList() { f.serve(f.wanted) }

func (f *declarationFollower) observe(_ context.Context, action function.Action, o object) error {
	defer f.endList()
	if name := declaration.FunctionOf(o.GetName()); declaration.ConfigMapName(name) == o.GetName() {
		delete(f.wanted, name)
	}
	if action == function.Delete {
		return nil
	}
	return f.listed(o)
}

// leaseRecord is the little that the source needs of a function's record.
type leaseRecord struct {
	timers    record.Timers
	lastSweep time.Time
	sweptBy   string
	operator  *record.Operator
	paused    bool
}

// followLeases passes each function's record and receipts to its outbox, until ctx ends.
func (s *Source) followLeases(ctx context.Context) {
	s.leases.join(&member{consumer: &leaseFollower{source: s}})
	s.leases.run(ctx)
}

type leaseFollower struct {
	source *Source
	// unseen are the Leases that the list under way has yet to show.
	unseen map[string]leaseRecord
}

func (f *leaseFollower) remembers() bool { return true }

func (f *leaseFollower) beginList() {
	f.source.mu.Lock()
	defer f.source.mu.Unlock()
	f.unseen = maps.Clone(f.source.records)
}

func (f *leaseFollower) listed(o object) error {
	f.source.noteLease(o.Object.(*coordinationv1.Lease))
	delete(f.unseen, o.GetName())
	return nil
}

func (f *leaseFollower) endList() {
	for name := range f.unseen {
		f.source.noteLease(emptyLease(name))
	}
}

func (f *leaseFollower) observe(_ context.Context, action function.Action, o object) error {
	if action == function.Delete {
		o.Object = emptyLease(o.GetName())
	}
	return f.listed(o)
}

func emptyLease(name string) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func (s *Source) noteLease(lease *coordinationv1.Lease) {
	name, isOurs := record.FunctionOf(lease.Name)
	if !isOurs {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	sub := s.subscribers[name]
	switch lease.Name {
	case record.Name(name):
		stored := record.Decode(lease)
		wasPaused := s.records[lease.Name].paused
		s.records[lease.Name] = leaseRecord{
			timers: stored.Timers, lastSweep: stored.LastSweep, sweptBy: stored.SweptBy, operator: stored.Operator, paused: stored.Paused != "",
		}
		if wasPaused != (stored.Paused != "") {
			s.declareWebhooks()
		}
		if sub != nil {
			sub.sleeper.update(sub.revision, stored.Operator)
			sub.out.noteRecord(s.records[lease.Name])
		}
	case record.ReceiptsName(name):
		if sub != nil {
			sub.out.noteReceipts(record.DecodeReceipts(lease))
		}
	}
}
