package workloadguard

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/functions/workloadguard/internal/workload"
	"lull.dev/lull/shared/kube"
)

// identity leaves out the API version, which does not make another object.
type identity struct{ kind, namespace, name string }

func identityOf(ref kube.Ref) identity { return identity{ref.Kind, ref.Namespace, ref.Name} }

// claim is the little of a guard that other guards depend on.
type claim struct {
	guard      string
	uid        types.UID
	generation int64
	created    time.Time
	// objects are its workloads, valid or not, and its targets.
	objects []identity
	// yieldsTo are the older guards that its stored status names.
	yieldsTo []string
}

func claimOf(g *api.WorkloadGuard) *claim {
	c := &claim{guard: g.Name, uid: g.UID, generation: g.Generation, created: g.CreationTimestamp.Time}
	for _, yield := range storedYields(g) {
		c.yieldsTo = append(c.yieldsTo, strings.Clone(yield.Guard)) // In the old form it would keep a whole message in memory.
	}
	for _, entry := range g.Spec.Workloads {
		c.objects = append(c.objects, identityOf(workload.Ref(entry)))
	}
	for _, t := range targetsOf(g.Spec.ReportTo) {
		c.objects = append(c.objects, identityOf(t.ref()))
	}
	return c
}

func byAge(a, b *claim) int {
	return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.guard, b.guard))
}

// index says which guards name each object. It never changes once it is made.
type index struct {
	byGuard map[string]*claim
	// byObject has the oldest guard first.
	byObject map[identity][]*claim
	// serial counts the lists that had begun when this one did, itself included.
	serial int64
}

func newIndex(claims []*claim) *index {
	x := &index{byGuard: map[string]*claim{}, byObject: map[identity][]*claim{}}
	for _, c := range slices.SortedFunc(slices.Values(claims), byAge) {
		x.byGuard[c.guard] = c
		for _, id := range c.objects {
			x.byObject[id] = append(x.byObject[id], c)
		}
	}
	return x
}

// holdersBefore names the holder of each of g's objects that an older guard holds.
func (x *index) holdersBefore(g *api.WorkloadGuard) map[identity]string {
	own, holders := claimOf(g), map[identity]string{}
	for _, id := range own.objects {
		i := slices.IndexFunc(x.byObject[id], func(c *claim) bool { return c.guard != g.Name })
		if i >= 0 && byAge(x.byObject[id][i], own) < 0 {
			holders[id] = x.byObject[id][i].guard
		}
	}
	return holders
}

// has reports whether the index was made after the last edit of g. A nil index has nothing.
func (x *index) has(g *api.WorkloadGuard) bool {
	if x == nil || g == nil {
		return false
	}
	c := x.byGuard[g.Name]
	return c != nil && c.uid == g.UID && c.generation == g.Generation
}

// vouchesFor reports whether an index that may be old can stand in for a new list:
// neither it nor g's live status knows of an older rival. A rival that came later
// has an event of its own, which lists again and corrects that status.
func (x *index) vouchesFor(g *api.WorkloadGuard) bool {
	if !x.has(g) {
		return false
	}
	stored := kube.FindCondition(g.Status.Conditions, degraded)
	mayHideRival := stored != nil && stored.Reason == reasonUnreadable
	return !mayHideRival && len(storedYields(g)) == 0 && len(x.holdersBefore(g)) == 0
}

// directory keeps a process's latest index. The server cannot select guards by
// what they name, so without it every event would read every guard.
type directory struct {
	// turn lets one list run at a time, so that those who wait can share the next.
	turn   chan struct{}
	begun  atomic.Int64
	latest atomic.Pointer[index]
}

func newDirectory() *directory { return &directory{turn: make(chan struct{}, 1)} }

// fresh gives an index from a list that began after this call did.
func (d *directory) fresh(ctx context.Context, client *kube.Client) (*index, error) {
	return d.list(ctx, client, nil)
}

// list is fresh for a caller that must see each guard whole, unless visit is nil.
func (d *directory) list(ctx context.Context, client *kube.Client, visit func(*api.WorkloadGuard)) (*index, error) {
	begun := d.begun.Load()
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if latest := d.latest.Load(); visit == nil && latest != nil && latest.serial > begun {
		return latest, nil
	}
	serial := d.begun.Add(1)
	var claims []*claim
	err := api.Resource.Each(ctx, client, kube.Query{}, func(g *api.WorkloadGuard) {
		claims = append(claims, claimOf(g))
		if visit != nil {
			visit(g)
		}
	})
	if err != nil {
		return nil, err
	}
	x := newIndex(claims)
	x.serial = serial
	d.latest.Store(x)
	return x, nil
}
