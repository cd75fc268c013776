package compat_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	installFile = "lull.yaml"
	// site is the function of docs/example/site. lull knows it only by its declaration.
	site = "site"
	// What the inputs say of EC2.
	ec2Placeholder = "http://ec2.invalid"
	ec2Instance    = "i-0123456789abcdef0"
)

// cluster is an API server and a simulated EC2, with lull's manifests applied.
type cluster struct {
	*rig.Cluster
	ec2 *ec2sim.Server
	// installed are the objects of the manifests that were applied last.
	installed []*unstructured.Unstructured
	// renames leads from a recorded UID, or a hash of one, to that of the restored object.
	renames *strings.Replacer
}

func newCluster(t *testing.T) *cluster {
	ec2, err := ec2sim.Start(time.Now)
	require.NoError(t, err)
	t.Cleanup(ec2.Close)
	ec2.Launch(ec2sim.Instance{ID: ec2Instance})
	c := &cluster{Cluster: rig.NewCluster(t, "--watch-cache=false"), ec2: ec2}
	for _, fn := range functions.All() {
		// Only provisioning uses the CNINode, and the settings that are missing matter to no kind.
		spec, _ := fn.Configure(map[string]string{"VPCNODE_PROVISION": "true"})
		for _, kind := range standin.ForeignKinds(spec) {
			c.InstallCRD(t, kind)
		}
	}
	return c
}

func (c *cluster) apply(t *testing.T, format string, args ...any) {
	t.Helper()
	require.NoError(t, c.Applier.Apply(t.Context(), fmt.Appendf(nil, format, args...)))
}

// manifestsOf are those of the baseline's install, and of the user's program beside it.
func (b baseline) manifestsOf(t *testing.T, p program) string {
	manifests := p.render(t, b.path(installFile))
	if p.site != "" {
		manifests += "---\n" + lulltest.CLI{T: t, Program: p.site, Stdin: "{source: quiet, mode: apply}"}.Run("manifests", "-f", "-").Exits(0).Stdout
	}
	return manifests
}

// install applies manifests as an upgrade would: over what is there, with no pruning.
func (c *cluster) install(t *testing.T, manifests string) {
	manifests = strings.ReplaceAll(manifests, ec2Placeholder, c.ec2.URL)
	var err error
	c.installed, err = apply.Parse([]byte(manifests))
	require.NoError(t, err)
	for _, object := range c.installed {
		kind := object.GroupVersionKind()
		if strings.HasSuffix(kind.Group, "knative.dev") {
			resource, _ := meta.UnsafeGuessKindToResource(kind)
			c.InstallCRD(t, kube.Kind{Group: kind.Group, Version: kind.Version, Name: kind.Kind, Plural: resource.Resource, Namespaced: true})
		}
	}
	c.apply(t, "%s", manifests)
	// The authorizer follows each kind in order, so once it knows these it knows the rest.
	marker := fmt.Sprint("marker-", time.Now().UnixNano())
	c.Account(t, []function.Permission{
		{Kind: kube.Nodes.Kind, Verbs: []string{"get"}, Names: []string{marker}},
		{Kind: kube.Pods.Kind, Verbs: []string{"get"}, Names: []string{marker}, Namespace: rig.Namespace},
	})
}

func (c *cluster) cli(t *testing.T, p program, kubeconfig string, variables ...string) lulltest.CLI {
	environment := []string{"KUBECONFIG=" + kubeconfig, "AWS_ENDPOINT_URL_EC2=" + c.ec2.URL}
	for name, value := range ec2sim.Environment() {
		environment = append(environment, name+"="+value)
	}
	return lulltest.CLI{T: t, Program: p.binary, Env: append(environment, variables...)}
}

// asAdmin is an operator's shell.
func (c *cluster) asAdmin(t *testing.T, p program, variables ...string) lulltest.CLI {
	return c.cli(t, p, c.Kubeconfig, variables...)
}

// asPod has the account and the environment of an installed Service or source.
func (c *cluster) asPod(t *testing.T, p program, kind, name string, variables ...string) lulltest.CLI {
	i := slices.IndexFunc(c.installed, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind && o.GetName() == name })
	require.GreaterOrEqual(t, i, 0, "the manifests have no %s %s", kind, name)
	pod := podTemplateOf(t, c.installed[i])
	for _, variable := range pod.Containers[0].Env {
		// It would listen on every interface.
		if variable.Name != "PORT" {
			variables = append(variables, variable.Name+"="+variable.Value)
		}
	}
	config, err := c.Applier.As(t.Context(), rig.Namespace, pod.ServiceAccountName)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, kubeconfig.Write(path, config))
	return c.cli(t, p, path, append(variables, "LISTEN_ADDRESS=127.0.0.1:0")...)
}

func podTemplateOf(t *testing.T, object *unstructured.Unstructured) (pod corev1.PodSpec) {
	spec, _, err := unstructured.NestedMap(object.Object, "spec", "template", "spec")
	require.NoError(t, err)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &pod))
	return pod
}

// serve starts an installed Service's process, and returns its URL.
func (c *cluster) serve(t *testing.T, p program, service string) string {
	if service == site {
		p.binary = p.site
	}
	_, url := c.asPod(t, p, "Service", service).Serve()
	return url
}

func (c *cluster) patch(t *testing.T, kind kube.Kind, namespace, name, patch string) {
	_, err := c.Dynamic(kind, namespace).Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(t, err)
}

// services are the functions among the installed Services.
func (c *cluster) services() (names []string) {
	for _, object := range c.installed {
		if object.GetKind() == "Service" && object.GetName() != "deadletters" {
			names = append(names, object.GetName())
		}
	}
	return names
}
