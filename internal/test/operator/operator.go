// Package operator is a small controller-runtime operator in Kubebuilder's
// layout, for tests. Only cmd/main.go knows of lull.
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

// Scheme knows the built-in kinds and Site.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(webv1.AddToScheme(scheme))
	return scheme
}

// Setup adds both controllers to a manager.
func Setup(ctx context.Context, mgr ctrl.Manager) error {
	sites := &controller.SiteReconciler{Client: mgr.GetClient(), Recorder: mgr.GetEventRecorder("site")}
	if err := sites.SetupWithManager(ctx, mgr); err != nil {
		return err
	}
	return (&controller.PodReconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
}
