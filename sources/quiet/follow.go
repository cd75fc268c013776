package quiet

import (
	"context"
	"maps"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
)

// mirror keeps a value for some of a stream's objects, and reports all of them
// after each change.
type mirror[T any] struct {
	// read gives an object's value, unless it is to be left out.
	read    func(object) (value T, ok bool)
	changed func(map[string]T)

	// values are by the name of the object.
	values map[string]T
}

func (m *mirror[T]) remembers() bool { return true }

func (m *mirror[T]) beginList() { m.values = map[string]T{} }

func (m *mirror[T]) listed(o object) error {
	m.update(function.Add, o)
	return nil
}

func (m *mirror[T]) endList() { m.changed(m.values) }

func (m *mirror[T]) observe(_ context.Context, action function.Action, o object) error {
	m.update(action, o)
	m.changed(m.values)
	return nil
}

func (m *mirror[T]) update(action function.Action, o object) {
	delete(m.values, o.GetName())
	if action == function.Delete {
		return
	}
	if value, ok := m.read(o); ok {
		m.values[o.GetName()] = value
	}
}

// followDeclarations serves the functions that are declared, until ctx ends.
func (s *Source) followDeclarations(ctx context.Context) {
	serve := func(declarations map[string]declaration.Declaration) {
		wanted := map[string]revision{}
		for _, d := range declarations {
			wanted[d.Name] = revision{watches: d.Watches, mode: d.Mode, digest: d.Digest}
		}
		s.serve(ctx, wanted)
	}
	s.declarations.join(&member{consumer: &mirror[declaration.Declaration]{read: s.readDeclaration, changed: serve}})
	s.declarations.run(ctx)
}

func (s *Source) readDeclaration(o object) (declaration.Declaration, bool) {
	d, err := declaration.Decode(o.Object.(*corev1.ConfigMap))
	if err != nil {
		s.options.Log.Error("a declaration cannot be used, so its function gets no events", "configMap", o.GetName(), "error", err)
	}
	return d, err == nil && d.Source == declaration.Quiet
}

// leaseRecord is the little that the source needs of a function's record.
type leaseRecord struct {
	timers    record.Timers
	lastSweep time.Time
}

// followLeases passes each function's record to its outbox, until ctx ends.
func (s *Source) followLeases(ctx context.Context) {
	s.leases.join(&member{consumer: &mirror[leaseRecord]{read: readLease, changed: s.noteRecords}})
	s.leases.run(ctx)
}

func readLease(o object) (leaseRecord, bool) {
	lease := o.Object.(*coordinationv1.Lease)
	r := leaseRecord{timers: record.DecodeTimers(lease.Annotations[record.TimersAnnotation])}
	if lease.Spec.RenewTime != nil {
		r.lastSweep = lease.Spec.RenewTime.Time
	}
	return r, strings.HasPrefix(lease.Name, record.Name(""))
}

func (s *Source) noteRecords(byLease map[string]leaseRecord) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = maps.Clone(byLease)
	for name, sub := range s.subscribers {
		sub.out.noteRecord(s.records[record.Name(name)])
	}
}
