package record

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
)

// ReceiptsName is the Lease in which a function tells the quiet source which
// events it has taken on. It is apart from the record, so that it is small and
// its writes meet no conflict.
func ReceiptsName(function string) string { return Name(function) + ".receipts" }

// WriteReceipts replaces the last ids with these. The source's watch sees every
// write, and if it misses one, it sends those events again.
func WriteReceipts(ctx context.Context, cluster *kube.Cluster, namespace, function string, ids []string) error {
	bare := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: ReceiptsName(function)}}
	write := func() error {
		_, err := kube.Leases.Patch(ctx, cluster.NewClient(kube.Apply), bare, receiptsOnto(bare, ids), kube.Edit{AnyVersion: true})
		return err
	}
	if err := write(); !apierrors.IsNotFound(err) {
		return err
	}
	if err := (Stored{namespace: namespace, function: function}).reserve(ctx, cluster, bare.Name); err != nil {
		return err
	}
	return write()
}
