package operators

import (
	"context"
	"encoding/json"
	"fmt"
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
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/test/lulltest"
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

// cluster is a control plane that both operators share.
type cluster struct {
	*controlplane.ControlPlane
	// WithWatch is an administrator's.
	client.WithWatch
	applier *apply.Applier
}

func startCluster(t *testing.T, serverFlags ...string) *cluster {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{Flags: serverFlags})
	require.NoError(t, err)
	t.Cleanup(plane.Stop)
	c := &cluster{ControlPlane: plane}
	c.applier, err = apply.New(plane.Config)
	require.NoError(t, err)
	c.WithWatch, err = client.NewWithWatch(plane.Config, client.Options{Scheme: scheme, FieldOwner: "user"})
	require.NoError(t, err)
	for rack := range uint32(racks) {
		name := rackName(rack)
		require.NoError(t, c.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{rackLabel: name}}}))
	}
	return c
}

// install gives a cluster all of an operator but its controllers.
func (c *cluster) install(t *testing.T, o *operator) {
	require.NoError(t, c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.name}}))
	crds, err := filepath.Glob(o.path(t, "crd/bases/*.yaml"))
	require.NoError(t, err)
	for _, path := range crds {
		require.NoError(t, c.applier.Apply(t.Context(), readFile(t, path)))
	}
	c.serveWebhooks(t, o)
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

// rules are those of the operator's own role.yaml.
func (o *operator) rules(t *testing.T) []rbacv1.PolicyRule {
	var role rbacv1.ClusterRole
	require.NoError(t, yaml.UnmarshalStrict(readFile(t, o.path(t, "rbac/role.yaml")), &role))
	return role.Rules
}

// program runs the operator with some variables, and without its webhooks unless they say otherwise.
func (o *operator) program(t *testing.T, variables ...string) lulltest.CLI {
	binary, err := os.Executable()
	require.NoError(t, err)
	return lulltest.CLI{T: t, Program: binary, Env: append([]string{"OPERATOR=" + o.name, "ENABLE_WEBHOOKS=false"}, variables...)}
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

// serveWebhooks runs them as docs/operators.md says: the same binary, serving only them.
func (c *cluster) serveWebhooks(t *testing.T, o *operator) {
	dir, certificate := servingCertificate(t)
	address, err := child.FreeAddress()
	require.NoError(t, err)
	account := c.account(t, o.name+"-webhooks", o.rules(t))
	server := o.program(t, account, "LULL_RUN=webhooks", "ENABLE_WEBHOOKS=true", "WEBHOOK_ADDRESS="+address, "WEBHOOK_CERTS="+dir).Start()
	server.Await("Serving webhook server")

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
