package adapter_test

import (
	"context"
	_ "embed"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/install/apply"
)

//go:embed testdata/children.yaml
var children []byte

// A reconciler that overwrites whole objects leaves out the server's defaults
// on every pass. The real server is the judge of whether that changes anything.
func TestLeavingOutTheServersDefaultsIsNoChangeInAPlan(t *testing.T) {
	for name, keep := range map[string]func(context.Context, client.Client, *unstructured.Unstructured) error{
		"update": func(ctx context.Context, c client.Client, wanted *unstructured.Unstructured) error {
			live := wanted.DeepCopy()
			if err := c.Get(ctx, client.ObjectKeyFromObject(live), live); err != nil {
				return c.Create(ctx, wanted)
			}
			// A Job's selector is generated, and cannot be left out.
			if wanted.GetKind() == "Job" {
				return nil
			}
			wanted.SetResourceVersion(live.GetResourceVersion())
			return c.Update(ctx, wanted)
		},
		"apply": func(ctx context.Context, c client.Client, wanted *unstructured.Unstructured) error {
			return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(wanted), client.FieldOwner("keeper"), client.ForceOwnership)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProgram(t)
			objects, err := apply.Parse(children)
			require.NoError(t, err)
			p.configMap("start")
			p.onConfigMaps(func(ctx context.Context, c client.Client, _ *corev1.ConfigMap) (ctrl.Result, error) {
				var errs []error
				for _, object := range objects {
					wanted := object.DeepCopy()
					wanted.SetNamespace(p.name)
					errs = append(errs, keep(ctx, c, wanted))
				}
				return ctrl.Result{}, errors.Join(errs...)
			})
			assert.Len(t, p.planThenApply(), len(objects))
		})
	}
}
