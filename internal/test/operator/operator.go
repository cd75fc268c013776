// Package operator is a small controller-runtime operator in Kubebuilder's
// layout, for tests. It knows nothing of lull, and compiles against every
// controller-runtime from v0.17.
package operator

import (
	"context"
	_ "embed"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"

	webv1 "lull.dev/lull/internal/test/operator/api/v1"
	"lull.dev/lull/internal/test/operator/internal/controller"
)

// CRD defines the kind Site.
//
//go:embed config/crd/bases/web.example.com_sites.yaml
var CRD []byte

// Role is the ClusterRole manager-role, which holds all that the operator needs.
//
//go:embed config/rbac/role.yaml
var Role []byte

// Install is the operator's release: its CRD, namespace, account, roles and Deployment.
//
//go:embed config/install.yaml
var Install []byte

// Scheme knows the built-in kinds and Site.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(webv1.AddToScheme(scheme))
	return scheme
}

// Setup adds both controllers to a manager.
func Setup(ctx context.Context, mgr ctrl.Manager) error {
	recorder := mgr.GetEventRecorderFor("site") //nolint:staticcheck // v0.17 has no other.
	sites := &controller.SiteReconciler{Client: mgr.GetClient(), Recorder: recorder}
	if err := sites.SetupWithManager(ctx, mgr); err != nil {
		return err
	}
	return (&controller.PodReconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
}
