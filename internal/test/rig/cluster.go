// Package rig runs a function against a real API server, as a ServiceAccount
// with its generated RBAC. It is the inside of shared/functiontest, and has what
// only lull's own tests need besides.
//
// Each delivery gets a new engine, as if to a new process. The engine's writes
// to the record, and its reports of problems, do not count as the function's.
package rig

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Namespace is where the functions' records are.
const Namespace = "lull-system"

// Cluster is a control plane and an administrator's clients.
type Cluster struct {
	*controlplane.ControlPlane
	Applier *apply.Applier
	Admin   *kube.Cluster

	// done remembers the namespaces, CRDs and accounts that are in place.
	done     sync.Map
	accounts sync.Map
	// builtIns holds, by kind, the objects that worlds must leave as they found them.
	builtIns sync.Map
}

var shared struct {
	once    sync.Once
	cluster *Cluster
	err     error
	// inMain says that the cluster will be stopped.
	inMain bool
}

// Main is the TestMain of a package that uses [Shared] or a [World].
func Main(m *testing.M) {
	shared.inMain = true
	code := m.Run()
	if shared.cluster != nil {
		shared.cluster.Stop()
	}
	os.Exit(code)
}

// Shared is the package's one cluster, started on first use. It has no watch
// cache, which would make each list after a write wait up to 100 ms.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	if !shared.inMain {
		t.Fatal("nothing would stop the API server: add `func TestMain(m *testing.M) { functiontest.Main(m) }` to this package")
	}
	shared.once.Do(func() {
		shared.cluster, shared.err = start("--watch-cache=false", "--enable-priority-and-fairness=false")
	})
	require.NoError(t, shared.err)
	return shared.cluster
}

// NewCluster is an ordinary control plane that ends with the test.
func NewCluster(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	cluster, err := start(flags...)
	require.NoError(t, err)
	t.Cleanup(cluster.Stop)
	return cluster
}

func start(flags ...string) (*Cluster, error) {
	if _, err := controlplane.Binaries(context.Background(), &buildProgress{}); err != nil {
		return nil, err
	}
	// Collecting less often saves the servers a sixth of their CPU time, for about 120 MiB.
	plane, err := controlplane.Start(context.Background(), controlplane.Options{Flags: flags, Env: []string{"GOGC=400", "GOMEMLIMIT=2GiB"}})
	if err != nil {
		return nil, err
	}
	cluster := &Cluster{ControlPlane: plane}
	cluster.Applier, err = apply.New(plane.Config)
	if err != nil {
		return nil, err
	}
	quiet := rest.CopyConfig(plane.Config)
	quiet.WarningHandler = rest.NoWarnings{}
	cluster.Admin, err = kube.Connect(quiet, 32)
	return cluster, err
}

// Client is an administrator's client.
func (c *Cluster) Client() *kube.Client { return c.Admin.NewClient(kube.Apply) }

// Eventually waits for a condition. The limit is generous because it is only
// ever reached by a test that fails.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// Root is the top of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Soak reports whether the long tests were asked for.
func Soak() bool { return os.Getenv("LULL_SOAK") != "" }

// Account gives the credentials of a ServiceAccount with exactly these
// permissions.
func (c *Cluster) Account(t testing.TB, permissions []function.Permission) *rest.Config {
	t.Helper()
	digest := sha256.Sum256(fmt.Append(nil, permissions))
	name := fmt.Sprintf("rig-%x", digest[:6])
	if config, ok := c.accounts.Load(name); ok {
		return config.(*rest.Config)
	}
	c.EnsureNamespace(t, Namespace)
	for _, permission := range permissions {
		c.EnsureNamespace(t, permission.Namespace)
	}
	documents, err := manifests.YAML(manifests.Account{Component: "rig", Namespace: Namespace, Name: name, Permissions: permissions}.Objects())
	require.NoError(t, err)
	require.NoError(t, c.Applier.Apply(t.Context(), documents))
	config, err := c.Applier.As(t.Context(), Namespace, name)
	require.NoError(t, err)
	for _, permission := range permissions {
		Eventually(t, "RBAC is in force", func() bool { return c.Allows(t, name, permission) })
	}
	c.accounts.Store(name, config)
	return config
}

// Allows asks whether an account in [Namespace] has a permission's first verb.
func (c *Cluster) Allows(t testing.TB, account string, permission function.Permission) bool {
	t.Helper()
	attributes := &authorizationv1.ResourceAttributes{
		Namespace: permission.Namespace, Verb: permission.Verbs[0],
		Group: permission.Kind.Group, Resource: permission.Kind.Plural, Subresource: permission.Subresource,
	}
	if len(permission.Names) > 0 {
		attributes.Name = permission.Names[0]
	}
	reviews := kube.Resource[authorizationv1.SubjectAccessReview]{Kind: kube.Kind{
		Group: authorizationv1.GroupName, Version: "v1", Name: "SubjectAccessReview", Plural: "subjectaccessreviews",
	}}
	review, err := reviews.Create(t.Context(), c.Client(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + Namespace + ":" + account, ResourceAttributes: attributes},
	}, "")
	require.NoError(t, err)
	return review.Status.Allowed
}
