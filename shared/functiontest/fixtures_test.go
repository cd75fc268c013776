package functiontest_test

import (
	"context"
	"path"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { functiontest.Main(m) }

type settings struct {
	Lifetime time.Duration `env:"EXPIRE_LIFETIME" json:"lifetime" envDefault:"1h" help:"How long a ConfigMap lives"`
}

// expire deletes each ConfigMap with the label temporary once it is old enough.
var expire = function.Declare("expire", "Deletes temporary ConfigMaps", func(s settings) function.Spec {
	return function.Spec{
		Watches:     []function.Watch{{Kind: kube.ConfigMaps.Kind, Selector: "temporary", On: []function.Action{function.Add}}},
		Permissions: []function.Permission{{Kind: kube.ConfigMaps.Kind, Verbs: []string{"get", "list", "delete"}}},
		Reconcile:   s.reconcile,
		Sweep: func(ctx context.Context, pass *function.Pass) (lap function.Lap, err error) {
			err = kube.ConfigMaps.Each(ctx, pass.Kube, kube.Query{Labels: "temporary"}, func(found *corev1.ConfigMap) {
				lap.Keys = append(lap.Keys, path.Join(found.Namespace, found.Name))
			})
			return lap, err
		},
	}
})

func (s settings) reconcile(ctx context.Context, pass *function.Pass, key string) error {
	namespace, name, _ := strings.Cut(key, "/")
	found, err := kube.ConfigMaps.Get(ctx, pass.Kube, namespace, name)
	if err != nil || found == nil || !metav1.HasLabel(found.ObjectMeta, "temporary") {
		return err
	}
	if due := found.CreationTimestamp.Add(s.Lifetime); pass.Now().Before(due) {
		pass.WakeAt(due)
		return nil
	}
	return kube.IgnoreNotFound(kube.ConfigMaps.Delete(ctx, pass.Kube, found, "its time is up"))
}

const draft = `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: draft, labels: {temporary: "true"}}}`

// sweeping is a function with one key, which only a sweep gives.
func sweeping(reconcile function.Reconciler, permissions ...function.Permission) *function.Function {
	return function.Declare("sweeping", "Has one key", func(struct{}) function.Spec {
		return function.Spec{
			Permissions: permissions, Reconcile: reconcile,
			Sweep: func(context.Context, *function.Pass) (function.Lap, error) {
				return function.Lap{Keys: []string{"one"}}, nil
			},
		}
	})
}

func may(kind kube.Kind, verbs ...string) function.Permission {
	return function.Permission{Kind: kind, Verbs: verbs}
}
