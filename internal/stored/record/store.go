package record

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/shared/kube"
)

// contention paces copies that write one Lease at the same time.
var contention = wait.Backoff{Steps: 10, Duration: 2 * time.Millisecond, Factor: 1.6, Jitter: 1}

// errOutrun starts an update again, from new reads.
var errOutrun = errors.New("the record's Leases kept changing")

// Stored is a Record as it was read.
type Stored struct {
	Record
	// Lease is nil if there is none.
	Lease *coordinationv1.Lease

	namespace, function string
}

// Read gets the part of a function's record that every pass needs. Of its timers
// and history, that is the first and the last few.
func Read(ctx context.Context, cluster *kube.Cluster, namespace, function string) (Stored, error) {
	stored := Stored{namespace: namespace, function: function}
	lease, err := kube.Leases.Get(ctx, cluster.NewClient(kube.Plan), namespace, Name(function))
	if lease != nil {
		stored.Record, stored.Lease = Decode(lease), lease
	}
	return stored, err
}

// Whole adds the timers and the history that are in the annex.
func (s Stored) Whole(ctx context.Context, cluster *kube.Cluster) (Stored, error) {
	if s.Lease == nil {
		return s, nil
	}
	annex, err := s.readAnnex(ctx, cluster)
	if err == nil {
		s.Record = annex.join(Decode(s.Lease))
	}
	return s, err
}

// ReadWhole is [Read] and [Stored.Whole].
func ReadWhole(ctx context.Context, cluster *kube.Cluster, namespace, function string) (Stored, error) {
	stored, err := Read(ctx, cluster, namespace, function)
	if err != nil {
		return stored, err
	}
	return stored.Whole(ctx, cluster)
}

// Update is [Stored.Updated] for a caller that needs no result.
func (s Stored) Update(ctx context.Context, cluster *kube.Cluster, edit func(*Record)) error {
	_, err := s.Updated(ctx, cluster, edit)
	return err
}

// Updated writes the parts of the record that edit changes, and returns what
// [Read] would then. If another writer came first, edit is called again on a new read.
// A missing Lease is made, since some GitOps tools do not apply that kind.
func (s Stored) Updated(ctx context.Context, cluster *kube.Cluster, edit func(*Record)) (Stored, error) {
	return s.retrying(ctx, cluster, func(s Stored) (Stored, error) {
		wanted := Decode(s.Lease)
		edit(&wanted)
		if !wanted.overflows() {
			return s.write(ctx, cluster, wanted)
		}
		annex, err := s.readAnnex(ctx, cluster)
		switch {
		case apierrors.IsForbidden(err):
			// A large Lease is better than a lost timer.
			return s.write(ctx, cluster, wanted)
		case err != nil:
			return s, err
		}
		return s.writeWhole(ctx, cluster, annex, annex.join(wanted))
	})
}

// UpdateWhole is [Stored.Update] for an edit that must see every timer.
func (s Stored) UpdateWhole(ctx context.Context, cluster *kube.Cluster, edit func(*Record)) error {
	_, err := s.retrying(ctx, cluster, func(s Stored) (Stored, error) {
		annex, err := s.readAnnex(ctx, cluster)
		if err != nil {
			return s, err
		}
		wanted := annex.join(Decode(s.Lease))
		edit(&wanted)
		return s.writeWhole(ctx, cluster, annex, wanted)
	})
	return err
}

// retrying calls try with a Lease that exists, and again while other writers come first.
func (s Stored) retrying(ctx context.Context, cluster *kube.Cluster, try func(Stored) (Stored, error)) (Stored, error) {
	// retry.OnError would report a write that timed out as a success.
	for backoff := contention; ; {
		updated, err := s, errOutrun
		if s.Lease != nil {
			updated, err = try(s)
		} else if err := s.reserve(ctx, cluster, Name(s.function)); err != nil {
			return s, err
		}
		outrun := errors.Is(err, errOutrun) || apierrors.IsConflict(err) || apierrors.IsNotFound(err)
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

func (s Stored) write(ctx context.Context, cluster *kube.Cluster, wanted Record) (Stored, error) {
	// Both sides are encoded, so that what this release cannot read and does
	// not change is left as it is.
	before := Decode(s.Lease).onto(s.Lease)
	lease, err := kube.Leases.Patch(ctx, cluster.NewClient(kube.Apply), before, wanted.onto(s.Lease), kube.Edit{})
	if err == nil {
		s.Record, s.Lease = wanted, lease
	}
	return s, err
}

func (s Stored) reserve(ctx context.Context, cluster *kube.Cluster, name string) error {
	labels := map[string]string{PartOfLabel: PartOf, NameLabel: s.function}
	return cluster.Reserve(ctx, kube.Leases.Kind, s.namespace, name, labels)
}
