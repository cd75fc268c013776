package record

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/shared/kube"
)

// contention paces copies that write one Lease at the same time.
var contention = wait.Backoff{Steps: 10, Duration: 2 * time.Millisecond, Factor: 1.6, Jitter: 1}

// Stored is a Record as it was read.
type Stored struct {
	Record
	// Lease is nil if there is none.
	Lease *coordinationv1.Lease

	namespace, function string
}

// Read gets a function's record.
func Read(ctx context.Context, cluster *kube.Cluster, namespace, function string) (Stored, error) {
	stored := Stored{namespace: namespace, function: function}
	lease, err := kube.Leases.Get(ctx, cluster.NewClient(kube.Always(kube.Plan)), namespace, Name(function))
	if lease != nil {
		stored.Record, stored.Lease = Decode(lease), lease
	}
	return stored, err
}

// Update is [Stored.Updated] for a caller that needs no result.
func (s Stored) Update(ctx context.Context, cluster *kube.Cluster, edit func(*Record)) error {
	_, err := s.Updated(ctx, cluster, edit)
	return err
}

// Updated writes the parts of the record that edit changes, and returns the
// result. If another writer came first, edit is called again on a new read.
// A missing Lease is made, since some GitOps tools do not apply that kind.
func (s Stored) Updated(ctx context.Context, cluster *kube.Cluster, edit func(*Record)) (Stored, error) {
	// retry.OnError would report a write that timed out as a success.
	for backoff := contention; ; {
		updated, err := s.tryUpdate(ctx, cluster, edit)
		outrun := apierrors.IsConflict(err) || apierrors.IsNotFound(err) && s.Lease != nil
		if !outrun || backoff.Steps == 0 {
			return updated, err
		}
		time.Sleep(backoff.Step())
		s, err = Read(ctx, cluster, s.namespace, s.function)
		if err != nil {
			return s, err
		}
	}
}

func (s Stored) tryUpdate(ctx context.Context, cluster *kube.Cluster, edit func(*Record)) (_ Stored, err error) {
	if s.Lease == nil {
		s, err = s.create(ctx, cluster)
		if err != nil {
			return s, err
		}
	}
	// Both sides are encoded, so that what this release cannot read and does
	// not change is left as it is.
	wanted := Decode(s.Lease)
	before := wanted.onto(s.Lease)
	edit(&wanted)
	lease, err := kube.Leases.Patch(ctx, cluster.NewClient(kube.Always(kube.Apply)), before, wanted.onto(s.Lease), kube.Edit{})
	if err == nil {
		s.Record, s.Lease = wanted, lease
	}
	return s, err
}

func (s Stored) create(ctx context.Context, cluster *kube.Cluster) (Stored, error) {
	labels := map[string]string{PartOfLabel: PartOf, NameLabel: s.function}
	if err := kube.Leases.Reserve(ctx, cluster.NewClient(kube.Always(kube.Apply)), s.namespace, Name(s.function), labels, ""); err != nil {
		return s, err
	}
	created, err := Read(ctx, cluster, s.namespace, s.function)
	if err == nil && created.Lease == nil {
		err = fmt.Errorf("the Lease %s was deleted as soon as it was made", Name(s.function))
	}
	return created, err
}
