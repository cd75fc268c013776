package adapter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/adapter/intercept"
	"lull.dev/lull/internal/adapter/livecache"
	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

var errHandlerRead = errors.New("a read failed while the handlers ran, so they may have missed a key")

// mapping gathers the keys that the program's handlers give for some objects.
type mapping struct {
	*program
	world   *world
	session *intercept.Session
	lists   livecache.Memo
	keys    map[string]bool
}

func (p *program) newMapping(in *world) *mapping {
	session := &intercept.Session{}
	// A write that a handler makes in a plan belongs to that plan.
	if in.overlay != nil {
		session = p.outside.session(kube.Plan, in)
	}
	// A handler that lists for each object would otherwise make a sweep quadratic.
	session.ReusesReads = true
	return &mapping{program: p, world: in, session: session, keys: map[string]bool{}}
}

func (m *mapping) sortedKeys() []string { return slices.Sorted(maps.Keys(m.keys)) }

// Keys serves the engine.
func (p *program) Keys(ctx context.Context, hint sources.Hint, dryRun bool) ([]string, error) {
	in := p.live
	if dryRun {
		in = p.newPlan()
	}
	m := p.newMapping(in)
	err := m.event(ctx, hint)
	return m.sortedKeys(), err
}

// reading gives a context for the mapping's own reads, which nothing reuses.
func (m *mapping) reading(ctx context.Context) context.Context {
	var slot intercept.Slot
	slot.Fill(ctx, &intercept.Session{Overlay: m.world.overlay})
	return slot.In(ctx)
}

// event hands over the object of a hint, as it is now.
func (m *mapping) event(ctx context.Context, hint sources.Hint) error {
	for _, informer := range m.watched {
		if !hint.Concerns(kube.Kind{Group: informer.GVK.Group, Name: informer.GVK.Kind}) {
			continue
		}
		kind, err := informer.Kind()
		if err != nil {
			return err
		}
		hint.Object = kind.Ref(hint.Object.Namespace, hint.Object.Name)
		object, err := informer.Get(m.reading(ctx), client.ObjectKey{Namespace: hint.Object.Namespace, Name: hint.Object.Name})
		switch {
		case errors.Is(err, livecache.ErrUnknownNamespace):
			continue
		case apierrors.IsNotFound(err):
			err = m.inTurn(ctx, func() { m.gone(informer, hint) })
		case err == nil:
			err = m.inTurn(ctx, func() { m.present(informer, hint, object) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// inTurn runs handlers while no others run.
func (m *mapping) inTurn(ctx context.Context, handle func()) error {
	if err := m.handlerTurn.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("still waiting for the handlers: %w", err)
	}
	defer m.handlerTurn.Release(1)
	// What is queued already was put off by an earlier handler, and is no plan's to take.
	m.late = append(m.late, m.drain()...)
	if m.world.overlay != nil {
		m.plannedAt = time.Now()
		// A handler may write with a context of its own, as an Event recorder does.
		leave, err := m.interceptor.Enter(ctx, m.session)
		if err != nil {
			return err
		}
		defer leave()
	}
	m.handlerSlot.Fill(ctx, m.session)
	defer m.handlerSlot.Empty()
	m.handlerLists.Store(&m.lists)
	defer m.handlerLists.Store(nil)
	failures := m.cache.Failures()
	err := function.Recover(func() error {
		handle()
		return nil
	})
	m.collect()
	if err == nil && m.cache.Failures() != failures {
		return errHandlerRead
	}
	return err
}

func (p *program) drain() []string {
	var keys []string
	for _, c := range p.controllers {
		keys = append(keys, c.drain()...)
	}
	return keys
}

// collect takes what the handlers have queued, and returns it too.
func (m *mapping) collect() []string {
	keys := m.drain()
	for _, key := range keys {
		m.keys[key] = true
	}
	return keys
}

func (m *mapping) present(informer *livecache.Informer, hint sources.Hint, object client.Object) {
	last := m.world.echoes.before(informer, hint, object)
	for _, handler := range informer.Handlers() {
		if last != nil {
			handler.OnUpdate(last, object)
			m.collect()
			continue
		}
		handler.OnAdd(object, false)
		// Some handlers and predicates take no create. All that is known of the old
		// object is its metadata, so to them the rest has changed. One that cannot
		// cope with that leaves it to a sweep.
		found := m.collect()
		if len(found) == 0 && hint.Action == function.Update {
			old := remains(informer, hint.Object, hint.Previous, hint.Metadata)
			if !tolerate(func() { handler.OnUpdate(old, object) }) {
				m.keys[function.AllKeys] = true
			}
		}
		// A former owner has lost a child, and a namesake's owner likewise.
		if hint.Action == function.Delete {
			tolerate(func() { handler.OnDelete(remains(informer, hint.Object, hint.Metadata)) })
		}
		if hint.Previous != nil {
			tolerate(func() { handler.OnAdd(as(object, hint.Previous), false) })
		}
		m.collect()
	}
}

// gone hands over a delete. If a handler cannot make a key of what is left, or
// nothing is, only a sweep can find whom the object concerned.
func (m *mapping) gone(informer *livecache.Informer, hint sources.Hint) {
	for _, handler := range informer.Handlers() {
		coped := deleted(handler, remains(informer, hint.Object, hint.Metadata))
		if hint.Previous != nil {
			coped = deleted(handler, remains(informer, hint.Object, hint.Previous)) && coped
		}
		found := m.collect()
		if !coped || slices.ContainsFunc(found, lacksName) || len(found) == 0 && hint.Metadata == nil {
			m.keys[function.AllKeys] = true
		}
	}
}

func deleted(handler toolscache.ResourceEventHandler, object client.Object) bool {
	return tolerate(func() { handler.OnDelete(object) })
}

// tolerate is false if a handler panics on an object that has only its metadata.
// It may well follow a pointer that the server always sets.
func tolerate(handle func()) (ok bool) {
	defer func() { ok = recover() == nil }()
	handle()
	return true
}

// remains is an object with the first metadata that the event carried.
func remains(informer *livecache.Informer, ref kube.Ref, carried ...*sources.Metadata) client.Object {
	object := informer.Blank()
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	for _, metadata := range carried {
		if metadata != nil {
			return as(object, metadata)
		}
	}
	return object
}

// as is a copy of an object, with other labels and owners.
func as(object client.Object, metadata *sources.Metadata) client.Object {
	object = object.DeepCopyObject().(client.Object)
	object.SetLabels(metadata.Labels)
	object.SetOwnerReferences(metadata.Owners)
	return object
}

// everything hands over each object of each watched kind, as a cache's first list does.
func (m *mapping) everything(ctx context.Context) error {
	for _, informer := range m.watched {
		handlers := informer.Handlers()
		err := informer.Each(m.reading(ctx), func(object client.Object) error {
			if ownership.IsOwn(object.GetLabels()) {
				return nil
			}
			return m.inTurn(ctx, func() {
				for _, handler := range handlers {
					handler.OnAdd(object, true)
				}
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// lateKeys are those that a handler queued with a delay, and that have come due.
func (p *program) lateKeys() []string {
	if !p.handlerTurn.TryAcquire(1) {
		return nil
	}
	defer p.handlerTurn.Release(1)
	keys := slices.Concat(p.late, p.drain())
	p.late = nil
	// Nothing tells which event a key came from, and a dry run must lead to no write.
	if p.outside.settings.Mode == kube.Apply && time.Since(p.plannedAt) < awakeTime {
		return nil
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
