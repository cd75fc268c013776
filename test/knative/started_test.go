//go:build knative

package knative_test

import (
	"strings"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/manual"
	"lull.dev/lull/shared/kube"
)

const shopNamespace = "lull-test-shop"

// gettingStarted types that page, from where it has a cluster and an image.
func gettingStarted(c cluster) {
	const applyManifests = "lull manifests -f lull.yaml | kubectl apply"
	r := manual.Follow(c.t, "docs/getting-started.md", *currentLull)
	r.Env = append(r.Env, "KUBECONFIG="+c.kubeconfig)
	r.Replace("shop", shopNamespace)
	r.Replace("kind.local/lull:v1", *currentImage)
	// An image that the cluster has, and that goes on running.
	r.Replace("nginx", *ec2Image)
	// The guard goes with its CRD, which a failure may not have installed.
	c.afterwards(func(c cluster) {
		c.kubectl("delete --ignore-not-found crd/" + guardCRD + " namespace/" + shopNamespace)
	})
	c.uninstallAfterwards()
	isBack := func() bool { return get[appsv1.Deployment](c, kube.Deployments.Kind, shopNamespace, "web") != nil }

	r.Types("kubectl create namespace").Exits(0)
	r.Types("kubectl create deployment").Exits(0)
	r.Save("lull.yaml", r.Blocks("yaml")[0])
	r.Types(applyManifests).Exits(0)
	r.Types("lull doctor").Exits(0)
	r.Types("lull guard").Exits(0)

	r.Types("kubectl delete deployment").Exits(0)
	r.Types("lull plan").Exits(1, "would create Deployment "+shopNamespace+"/web")
	c.awaitHistory(current(), "would create Deployment")
	r.Types("lull history").Exits(0, "still differs")
	require.False(c.t, isBack())

	r.Edit("lull.yaml", "mode: plan", "mode: apply")
	r.Types(applyManifests).Exits(0)
	r.Types("lull doctor").Exits(0)
	r.Types("kubectl get deployment").Exits(0)

	c.await("only the source has a pod", func() bool { return len(list[corev1.Pod](c, kube.Pods.Kind, lullNamespace, "")) == 1 })
	pods := r.Starts("kubectl get pods")
	pods.Await("source")
	r.Types("kubectl delete deployment").Exits(0)
	c.await("the Deployment is back", isBack)
	c.await("a pod has come and is going", func() bool { return strings.Contains(pods.Output(), "Terminating") })
	c.awaitZero("workloadguard")
	r.Types("lull status").Exits(0, "asleep")

	r.Types("kubectl delete workloadguard").Exits(0)
	r.Types("lull uninstall").Exits(0)
	r.Types("kubectl delete namespace").Exits(0)
}
