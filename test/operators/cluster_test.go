package operators

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/test/rig"
)

const (
	pollEvery = 40 * time.Millisecond
	waitLimit = 2 * time.Minute
)

// retry waits until try succeeds, and otherwise gives its last error.
func retry(ctx context.Context, try func(context.Context) error) error {
	var last error
	_ = wait.PollUntilContextTimeout(ctx, pollEvery, waitLimit, true, func(context.Context) (bool, error) { // last says why.
		last = try(ctx)
		return last == nil, nil
	})
	return last
}

// cluster is a control plane, with one node in each rack.
type cluster struct {
	*controlplane.ControlPlane
	// WithWatch is an administrator's.
	client.WithWatch
	applier *apply.Applier
}

func startCluster(t *testing.T, serverFlags ...string) *cluster {
	plane := rig.NewCluster(t, serverFlags...)
	admin, err := client.NewWithWatch(plane.Config, client.Options{Scheme: scheme, FieldOwner: "user"})
	require.NoError(t, err)
	c := &cluster{ControlPlane: plane.ControlPlane, WithWatch: admin, applier: plane.Applier}
	for rack := range uint32(racks) {
		name := rackName(rack)
		require.NoError(t, c.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{rackLabel: name}}}))
	}
	return c
}

// install gives a cluster all of an operator but its controllers.
func (c *cluster) install(t *testing.T, o *operator) {
	c.createNamespace(t, o.name)
	for _, path := range o.crds(t) {
		require.NoError(t, c.applier.Apply(t.Context(), readFile(t, path)))
	}
	if o.webhooks != nil {
		c.serveWebhooks(t, o)
	}
}

func readFile(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func writeFile(t *testing.T, name, content string) (path string) {
	path = filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// account makes a ServiceAccount with some rules, and gives the variable that has a program use it.
func (c *cluster) account(t *testing.T, name string, rules []rbacv1.PolicyRule) string {
	named := metav1.ObjectMeta{Name: name}
	for _, object := range []client.Object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}},
		&rbacv1.ClusterRole{ObjectMeta: named, Rules: rules},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: named,
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceDefault, Name: name}},
		},
	} {
		require.NoError(t, c.Create(t.Context(), object))
	}
	config, err := c.applier.As(t.Context(), metav1.NamespaceDefault, name)
	require.NoError(t, err)
	require.NoError(t, retry(t.Context(), func(ctx context.Context) error { return kubeconfig.Probe(ctx, config, "/api/v1/nodes") }))
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, kubeconfig.Write(path, config))
	return "KUBECONFIG=" + path
}

// lullRules are what lull and a leader's election need beyond an operator's own role.
func lullRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"*"}},
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}},
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}},
		{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}},
		// By these, account sees that the rules are in force.
		{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"list"}},
	}
}

func rulesIn(t *testing.T, path string) []rbacv1.PolicyRule {
	var role rbacv1.ClusterRole
	require.NoError(t, yaml.UnmarshalStrict(readFile(t, path), &role))
	return role.Rules
}

// servingCertificate makes a folder from which a webhook server on loopback can take its certificate.
func servingCertificate(t *testing.T) (dir string, certificate []byte) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	return dir, certificate
}

// serveWebhooks runs them in this process, for both sides alike.
func (c *cluster) serveWebhooks(t *testing.T, o *operator) {
	dir, certificate := servingCertificate(t)
	address, err := child.FreeAddress()
	require.NoError(t, err)
	port := int(netip.MustParseAddrPort(address).Port())
	manager, err := ctrl.NewManager(c.Config, ctrl.Options{
		Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port, CertDir: dir}),
	})
	require.NoError(t, err)
	require.NoError(t, o.indexes(t.Context(), manager.GetFieldIndexer()))
	require.NoError(t, o.webhooks(manager))
	ended := make(chan error)
	go func() { ended <- manager.Start(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-ended) })

	configurations, err := apply.Parse(readFile(t, o.path(t, "webhook/manifests.yaml")))
	require.NoError(t, err)
	for _, object := range configurations {
		// A validating configuration has the same fields.
		var configuration admissionv1.MutatingWebhookConfiguration
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &configuration))
		configuration.Name = o.name
		for i := range configuration.Webhooks {
			hook := &configuration.Webhooks[i]
			hook.ClientConfig = admissionv1.WebhookClientConfig{URL: new("https://" + address + *hook.ClientConfig.Service.Path), CABundle: certificate}
			hook.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: o.name}}
			hook.TimeoutSeconds = new(int32(30))
		}
		document, err := json.Marshal(configuration)
		require.NoError(t, err)
		require.NoError(t, c.applier.Apply(t.Context(), document))
	}
	require.NoError(t, retry(t.Context(), func(ctx context.Context) error {
		set := o.sample.DeepCopy()
		if err := c.Create(ctx, set, client.DryRunAll); err != nil {
			return err
		}
		if set.Object["spec"].(map[string]any)[o.defaulted] == nil {
			return fmt.Errorf("no webhook has set spec.%s", o.defaulted)
		}
		return nil
	}))
}
