//go:build knative

package knative_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/shared/kube"
)

const (
	lullNamespace = "lull-system"
	// appNamespace holds what the functions repair.
	appNamespace = "lull-test"
	// flowNamespace is apart, since flowconfig wakes for any pod that is deleted in its namespace.
	flowNamespace = "lull-test-flow"
	guardCRD      = "workloadguards.lull.dev"

	// patience bounds each wait. A case that promises less checks that itself.
	patience = 3 * time.Minute
)

var (
	flowDeployments = kube.Kind{Group: "flowconfig.intel.com", Version: "v1", Name: "FlowConfigNodeAgentDeployment", Plural: "flowconfignodeagentdeployments", Namespaced: true}
	probeMarkers    = kube.Kind{Group: "apps.kruise.io", Version: "v1alpha1", Name: "PodProbeMarker", Plural: "podprobemarkers", Namespaced: true}
	nodePodProbes   = kube.Kind{Group: "apps.kruise.io", Version: "v1alpha1", Name: "NodePodProbe", Plural: "nodepodprobes"}
	cniNodes        = kube.Kind{Group: "vpcresources.k8s.aws", Version: "v1alpha1", Name: "CNINode", Plural: "cninodes"}
	eniConfigs      = kube.Kind{Group: "crd.k8s.amazonaws.com", Version: "v1alpha1", Name: "ENIConfig", Plural: "eniconfigs"}

	// standIns are the other projects' kinds that the five use.
	standIns = []kube.Kind{flowDeployments, probeMarkers, nodePodProbes, cniNodes, eniConfigs}
)

// cluster is the cluster under test, as one case sees it. Changes go through
// kubectl and lull. Reads go through client, which is quick enough to time them.
type cluster struct {
	t          *testing.T
	ctx        context.Context
	kubeconfig string
	client     dynamic.Interface
	figures    *figures
}

// connect copies the named context to a kubeconfig of its own, so that no
// command can reach another cluster.
func connect(ctx context.Context, t *testing.T) cluster {
	c := cluster{t: t, ctx: ctx, kubeconfig: os.Getenv("KUBECONFIG"), figures: new(figures)}
	only := c.must(c.execute("", "kubectl", "config", "view", "--minify", "--flatten", "--context", *contextName))
	c.kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(c.kubeconfig, []byte(only), 0o600))
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	require.NoError(t, err)
	config.QPS = -1
	c.client, err = dynamic.NewForConfig(config)
	require.NoError(t, err)
	return c
}

// refuseIfInUse ends the run, before any write, on a cluster that it could harm.
func (c cluster) refuseIfInUse() {
	const knativeCRDs = "get crd services.serving.knative.dev brokers.eventing.knative.dev"
	found := c.execute("", "kubectl", strings.Fields(knativeCRDs)...)
	require.Zero(c.t, found.code, "the cluster must have Knative Serving and Eventing: %s", found)

	crds := []string{guardCRD}
	for _, kind := range standIns {
		crds = append(crds, kind.String())
	}
	var reasons []string
	for _, check := range []struct{ objects, reason string }{
		{"clusterroles,clusterrolebindings -l app.kubernetes.io/part-of=lull", "lull is installed"},
		{"namespaces " + lullNamespace + " " + appNamespace + " " + flowNamespace + " " + shopNamespace, "the suite makes and deletes these namespaces"},
		{"crds " + strings.Join(crds, " "), "the functions would change objects of these kinds, and the suite deletes their CRDs"},
		{"nodes -l liqo.io/type=virtual-node", "podstatus would mark the pods of these nodes"},
		{"services.serving.knative.dev --all-namespaces", "the suite stops the activator, which these need"},
	} {
		if names := strings.Fields(c.kubectl("get --ignore-not-found -o name " + check.objects)); len(names) > 0 {
			reasons = append(reasons, check.reason+": "+strings.Join(names, " "))
		}
	}
	if len(reasons) > 0 {
		c.t.Fatalf("refusing to run on %s:\n%s", *contextName, strings.Join(reasons, "\n"))
	}
}

// prepare makes what all cases share.
func (c cluster) prepare() {
	c.afterwards(func(c cluster) {
		c.kubectl("delete --ignore-not-found crd/" + guardCRD + " namespace/" + lullNamespace)
	})
	for _, namespace := range []string{appNamespace, flowNamespace} {
		c.create("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespace)
		c.kubectl("wait --for create -n " + namespace + " serviceaccount/default")
	}
	for _, kind := range standIns {
		c.create("%s", standin.CRD(kind))
		c.kubectl("wait --for condition=Established crd/" + kind.String())
	}
}

// afterwards runs undo when the case ends, even after an interrupt.
func (c cluster) afterwards(undo func(cluster)) {
	c.ctx = context.WithoutCancel(c.ctx)
	c.t.Cleanup(func() { undo(c) })
}

func (c cluster) apply(documents string) {
	c.t.Helper()
	c.must(c.execute(documents, "kubectl", "apply", "-f", "-"))
}

// create makes objects that last until the case ends, or remove is called.
func (c cluster) create(format string, args ...any) (remove func()) {
	c.t.Helper()
	// Without the first line, kubectl would read YAML that starts with a brace as JSON.
	documents := "---\n" + fmt.Sprintf(format, args...)
	erase := func(c cluster) { c.must(c.execute(documents, "kubectl", "delete", "--ignore-not-found", "-f", "-")) }
	c.must(c.execute(documents, "kubectl", "create", "-f", "-"))
	c.afterwards(erase)
	return func() { erase(c) }
}

func (c cluster) resource(kind kube.Kind, namespace string) dynamic.ResourceInterface {
	return c.client.Resource(schema.GroupVersionResource{Group: kind.Group, Version: kind.Version, Resource: kind.Plural}).Namespace(namespace)
}

// get gives nil for an object that does not exist.
func get[T any](c cluster, kind kube.Kind, namespace, name string) *T {
	c.t.Helper()
	found, err := c.resource(kind, namespace).Get(c.ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(c.t, err)
	object := new(T)
	require.NoError(c.t, runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, object))
	return object
}

func list[T any](c cluster, kind kube.Kind, namespace, selector string) []T {
	c.t.Helper()
	found, err := c.resource(kind, namespace).List(c.ctx, metav1.ListOptions{LabelSelector: selector})
	require.NoError(c.t, err)
	objects := make([]T, len(found.Items))
	for i, item := range found.Items {
		require.NoError(c.t, runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &objects[i]))
	}
	return objects
}

// await gives the time at which the condition was first seen to hold. It looks
// often at first, so that a short wait is timed closely and a long one is cheap.
func (c cluster) await(what string, holds func() bool) time.Time {
	c.t.Helper()
	for began := time.Now(); !holds(); {
		waited := time.Since(began)
		require.Less(c.t, waited, patience, "gave up waiting until %s", what)
		c.pause(min(40*time.Millisecond+waited/100, 250*time.Millisecond))
	}
	return time.Now()
}

// pause is for a time that is part of a case, such as the length of an outage.
func (c cluster) pause(length time.Duration) {
	c.t.Helper()
	select {
	case <-time.After(length):
	case <-c.ctx.Done():
		c.t.Fatal("interrupted")
	}
}

// describe logs what explains a failure.
func (c cluster) describe() {
	c.t.Logf("lull status\n%s", c.execute("", *currentLull, "status"))
	for _, args := range []string{
		"get pods,revisions,services.serving.knative.dev,triggers,brokers",
		"logs -l app.kubernetes.io/part-of=lull -c lull --prefix --tail 25 --ignore-errors",
	} {
		c.t.Logf("kubectl %s\n%s", args, c.execute("", "kubectl", strings.Fields("-n "+lullNamespace+" "+args)...))
	}
}
