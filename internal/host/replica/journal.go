package replica

import (
	"context"
	"maps"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Difference is an object before and after the writes to it. Either is nil if there was none.
type Difference struct {
	Resource      schema.GroupResource
	Before, After *unstructured.Unstructured
}

// journal has the objects that have been written, in the order of their first writes.
type journal struct {
	mu      sync.Mutex
	entries []*entry
	byKey   map[string]*entry
	most    *entry
	// refused has the server's answer, by object, if its last write was refused.
	refused map[string]string
}

type entry struct {
	resource        *resource
	namespace, name string
	before          func() (*unstructured.Unstructured, error)
	// version and changes follow the server's answers.
	version string
	changes int
}

func (e *entry) String() string { return e.resource.kind + " " + path.Join(e.namespace, e.name) }

func (r *Replica) read(ctx context.Context, res *resource, namespace, name string) (*unstructured.Unstructured, error) {
	return find[unstructured.Unstructured](ctx, r.local, res.path(namespace, name))
}

// track remembers an object as it is before its first write. isNew means that the object cannot be in the cluster, as with a
// generated name.
func (r *Replica) track(res *resource, namespace, name string, isNew bool) (*entry, error) {
	j, key := &r.journal, keyOf(res, namespace, name)
	j.mu.Lock()
	e := j.byKey[key]
	if e == nil {
		e = &entry{resource: res, namespace: namespace, name: name}
		e.before = sync.OnceValues(func() (*unstructured.Unstructured, error) {
			if isNew {
				return nil, r.store.add(r.ctx, item{key: key})
			}
			if err := r.copyObject(res, namespace, name); err != nil {
				return nil, err
			}
			return r.read(r.ctx, res, namespace, name)
		})
		if j.byKey == nil {
			j.byKey = map[string]*entry{}
		}
		j.byKey[key], j.entries = e, append(j.entries, e)
	}
	j.mu.Unlock()
	r.noteWritten(res, name)
	_, err := e.before()
	return e, err
}

// noteVersion reports whether a write has changed the object.
func (j *journal) noteVersion(e *entry, version string) bool {
	before, _ := e.before() // The write would not have been sent.
	j.mu.Lock()
	defer j.mu.Unlock()
	if e.version == "" && before != nil {
		e.version = before.GetResourceVersion()
	}
	if version != "" && version == e.version {
		return false
	}
	e.version = version
	e.changes++
	if j.most == nil || e.changes > j.most.changes {
		j.most = e
	}
	return true
}

func (j *journal) mostChanged() (object string, changes int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.most == nil {
		return "", 0
	}
	return j.most.String(), j.most.changes
}

// noteRefusal remembers why the server refused a write. An empty cause clears an earlier refusal.
func (j *journal) noteRefusal(write, cause string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.refused == nil {
		j.refused = map[string]string{}
	}
	delete(j.refused, write)
	if cause != "" {
		j.refused[write] = cause
	}
}

func (j *journal) refusals() (texts []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, write := range slices.Sorted(maps.Keys(j.refused)) {
		texts = append(texts, "what follows a write to "+write+", which the API server refused: "+j.refused[write])
	}
	return texts
}

// Differences gives each object that has been written since the last call, changed or not.
func (r *Replica) Differences(ctx context.Context) ([]Difference, error) {
	j := &r.journal
	j.mu.Lock()
	entries := j.entries
	j.entries, j.byKey, j.most = nil, nil, nil
	j.mu.Unlock()
	differences := make([]Difference, len(entries))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, e := range entries {
		group.Go(func() (err error) {
			d := &differences[i]
			d.Resource = e.resource.GroupResource()
			var uncopied error
			// An object that could not be copied was not written either, and [Replica.Unseen] names it.
			if d.Before, uncopied = e.before(); uncopied != nil {
				return nil
			}
			d.After, err = r.read(ctx, e.resource, e.namespace, e.name)
			r.asDeclared(d.Before)
			r.asDeclared(d.After)
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(differences, func(d Difference) bool { return d.Before == nil && d.After == nil }), err
}
