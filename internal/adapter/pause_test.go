package adapter_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/sources"
)

func TestAPauseStopsAReconcileThatHasBegun(t *testing.T) {
	p := newProgram(t)
	p.once(func(ctx context.Context, mgr ctrl.Manager, _ *rest.Config) error {
		p.check(p.record().Update(t.Context(), p.cluster.Admin, func(r *record.Record) { r.Paused = "now" }))
		var err error
		rig.Eventually(t, "a write is turned down", func() bool {
			object := &corev1.Secret{ObjectMeta: p.meta("")}
			object.GenerateName = "s"
			err = mgr.GetClient().Create(ctx, object)
			return err != nil
		})
		assert.ErrorContains(t, err, "paused")
		return nil
	})
	_, err := p.serve().sender.Send(t.Context(), sources.Hint{Sweep: true}.Event("test"))
	assert.ErrorContains(t, err, "paused")
}
