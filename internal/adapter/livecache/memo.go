package livecache

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/shared/kube"
)

// maxMemoBytes bounds the objects of a [Memo], as the server sent them.
const maxMemoBytes = 8 << 20

// Memo answers a repeated list from the objects that it first decoded. It is for
// event handlers, which may list a kind for each object of a sweep.
type Memo struct {
	mu    sync.Mutex
	lists map[listKey][]sizedObject
	size  int
}

type listKey struct {
	informer *Informer
	scopes   string
}

type sizedObject struct {
	object client.Object
	bytes  int
}

type memoKey struct{}

// WithMemo gives a context whose lists go through whichever memo is current.
func WithMemo(ctx context.Context, current *atomic.Pointer[Memo]) context.Context {
	return context.WithValue(ctx, memoKey{}, current)
}

// memoOf may be nil.
func memoOf(ctx context.Context) *Memo {
	if current, ok := ctx.Value(memoKey{}).(*atomic.Pointer[Memo]); ok {
		return current.Load()
	}
	return nil
}

// each is [Informer.each], which a nil memo only calls. visit must not change an object.
func (m *Memo) each(ctx context.Context, i *Informer, kind kube.Kind, scopes []Scope, visit func(client.Object, int) error) error {
	if m == nil {
		return i.each(ctx, kind, scopes, visit)
	}
	key := listKey{informer: i}
	for _, scope := range scopes {
		_, canMatch := scope.Labels.Requirements()
		key.scopes += fmt.Sprintf("%q %t %q %q,", scope.Namespace, canMatch, scope.Labels, scope.Fields)
	}
	list, known := m.recall(key)
	if known {
		for _, item := range list {
			if err := visit(item.object, item.bytes); err != nil {
				return err
			}
		}
		return nil
	}
	size := len(key.scopes)
	err := i.each(ctx, kind, scopes, func(object client.Object, bytes int) error {
		size += bytes
		if size <= maxMemoBytes {
			list = append(list, sizedObject{object, bytes})
		}
		return visit(object, bytes)
	})
	if err == nil && size <= maxMemoBytes {
		m.remember(key, list, size)
	}
	return err
}

func (m *Memo) recall(key listKey) ([]sizedObject, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	list, known := m.lists[key]
	return list, known
}

func (m *Memo) remember(key listKey, list []sizedObject, size int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lists == nil || m.size+size > maxMemoBytes {
		m.lists, m.size = map[listKey][]sizedObject{}, 0
	}
	m.lists[key] = list
	m.size += size
}
