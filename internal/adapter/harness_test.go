package adapter_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/test/operator"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	rig.Main(m)
}

// accounts has one that may do what the operator's role allows, and one that may only read.
const accounts = `
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: lull-system, name: operator}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: lull-system, name: reader}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: engine}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch]}
- {apiGroups: [""], resources: [events], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]
`

const binding = `
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, namespace: lull-system, name: %[2]s}]
`

var (
	installed sync.Once
	programs  atomic.Int64
	scheme    = operator.Scheme()
	// The credentials of those accounts.
	asOperator, asReader *rest.Config
)

func install(t *testing.T, cluster *rig.Cluster) {
	cluster.EnsureNamespace(t, rig.Namespace)
	bindings := fmt.Sprintf(binding, "engine", "operator") + fmt.Sprintf(binding, "manager-role", "operator") +
		fmt.Sprintf(binding, "reader", "reader")
	for _, documents := range [][]byte{operator.CRD, operator.Role, []byte(accounts + bindings)} {
		require.NoError(t, cluster.Applier.Apply(t.Context(), documents))
	}
	var err error
	asOperator, err = cluster.Applier.As(t.Context(), rig.Namespace, "operator")
	require.NoError(t, err)
	asReader, err = cluster.Applier.As(t.Context(), rig.Namespace, "reader")
	require.NoError(t, err)
	rig.Eventually(t, "RBAC is in force", func() bool {
		return cluster.Allows(t, "reader", function.Permission{Kind: kube.Pods.Kind, Verbs: []string{"list"}})
	})
}

// program is a controller-runtime program, with a namespace and a record of its own.
type program struct {
	*testing.T
	cluster *rig.Cluster
	admin   client.Client
	// name is that of the function and of its namespace.
	name string

	config  *rest.Config
	options ctrl.Options
	// setup gets the config that the manager was made from.
	setup func(mgr ctrl.Manager, config *rest.Config) error
}

func newProgram(t *testing.T) *program {
	t.Parallel()
	cluster := rig.Shared(t)
	installed.Do(func() { install(t, cluster) })
	p := &program{T: t, cluster: cluster, name: fmt.Sprintf("p%d", programs.Add(1)), config: rest.CopyConfig(cluster.Config)}
	cluster.EnsureNamespace(t, p.name)
	p.config.QPS, p.config.UserAgent = -1, "tester"
	var err error
	p.admin, err = client.New(p.config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	p.options = ctrl.Options{
		Scheme:     scheme,
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{p.name: {}}},
		Controller: config.Controller{SkipNameValidation: new(true)},
	}
	return p
}

// newOperator is the operator of Sites, under its own role.
func newOperator(t *testing.T) *program {
	p := newProgram(t)
	p.config = asOperator
	p.setup = func(mgr ctrl.Manager, _ *rest.Config) error { return operator.Setup(t.Context(), mgr) }
	return p
}

type reconcileFunc func(ctx context.Context, c client.Client, object *corev1.ConfigMap) (ctrl.Result, error)

// onConfigMaps gives the program one controller, which reconciles those that exist.
func (p *program) onConfigMaps(do reconcileFunc, edits ...func(*ctrl.Builder)) {
	p.setup = func(mgr ctrl.Manager, _ *rest.Config) error {
		builder := ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{})
		for _, edit := range edits {
			edit(builder)
		}
		return builder.Complete(reconcile.AsReconciler(mgr.GetClient(), objectReconciler{mgr.GetClient(), do}))
	}
}

type objectReconciler struct {
	client client.Client
	do     reconcileFunc
}

func (r objectReconciler) Reconcile(ctx context.Context, object *corev1.ConfigMap) (ctrl.Result, error) {
	return r.do(ctx, r.client, object)
}

func (p *program) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.name, Name: name}
}

// check is for a reconciler, whose goroutine must not end the test.
func (p *program) check(err error) {
	p.Helper()
	assert.NoError(p, err)
}

func (p *program) create(objects ...client.Object) {
	p.Helper()
	for _, object := range objects {
		require.NoError(p, p.admin.Create(p.Context(), object))
	}
}

func (p *program) configMap(name string) *corev1.ConfigMap {
	p.Helper()
	// The server keeps no managedFields for an object that was created empty.
	object := &corev1.ConfigMap{ObjectMeta: p.meta(name), BinaryData: map[string][]byte{"seed": {1}}}
	p.create(object)
	return object
}

// exists reads an object anew.
func (p *program) exists(object client.Object) bool {
	p.Helper()
	err := p.admin.Get(p.Context(), client.ObjectKeyFromObject(object), object)
	require.NoError(p, client.IgnoreNotFound(err))
	return err == nil
}

func (p *program) patch(object client.Object, patch string) {
	p.Helper()
	require.NoError(p, p.admin.Patch(p.Context(), object, client.RawPatch("application/merge-patch+json", []byte(patch))))
}

func (p *program) record() record.Stored {
	p.Helper()
	stored, err := record.Read(p.Context(), p.cluster.Admin, rig.Namespace, p.name)
	require.NoError(p, err)
	return stored
}
