//go:build knative

package knative_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/shared/kube"
)

const sink = "deadletters"

// file is a lull.yaml. rest holds the keys besides the image and the source.
func (r release) file(source, rest string) string {
	return fmt.Sprintf("image: %q\nsource: %s\n%s\n", r.image, source, rest)
}

// deploy is `lull manifests | kubectl apply`.
func (c cluster) deploy(r release, file string) {
	c.t.Helper()
	c.apply(c.must(c.lullOf(r, file, "manifests -f -")))
}

// install deploys for the length of the case.
func (c cluster) install(r release, file string) {
	c.t.Helper()
	c.uninstallAfterwards()
	c.deploy(r, file)
}

func (c cluster) uninstallAfterwards() {
	c.afterwards(func(c cluster) {
		c.must(c.lull("uninstall --yes"))
		// Pods that drain would hold up the next case.
		c.await("lull's pods are gone", func() bool {
			c.kubectl("delete pods --all --now --wait=false -n " + lullNamespace)
			return len(list[corev1.Pod](c, kube.Pods.Kind, lullNamespace, "")) == 0
		})
	})
}

// awaitRevision gives the time at which the function's newest revision was ready.
func (c cluster) awaitRevision(function string) time.Time {
	c.t.Helper()
	return c.await("the newest revision of "+function+" is ready", func() bool {
		service := get[knative.Service](c, knative.Services.Kind, lullNamespace, function)
		// Knative numbers revisions by their Service's generation.
		return service.Status.LatestReadyRevisionName == fmt.Sprintf("%s-%05d", function, service.Generation)
	})
}

// awaitKnative waits until all that lull asked of Knative is ready.
func (c cluster) awaitKnative() {
	c.t.Helper()
	for _, kinds := range []string{"services.serving.knative.dev", "brokers,triggers,pingsources,apiserversources,containersources"} {
		c.kubectl(fmt.Sprintf("wait -n %s %s --all --for condition=Ready --timeout %s", lullNamespace, kinds, patience))
	}
}

// awaitFirstSweeps waits until the quiet source has nothing left to send for an install.
func (c cluster) awaitFirstSweeps() {
	c.t.Helper()
	c.awaitKnative()
	c.await("each function has swept", func() bool {
		return !slices.ContainsFunc(c.status(), func(f functionStatus) bool { return f.LastSweep.IsZero() })
	})
}

func (c cluster) awaitHealth() {
	c.t.Helper()
	c.await("lull status finds no fault", func() bool { return c.lull("status").code == 0 })
}

func (c cluster) podsOf(function string) []corev1.Pod {
	c.t.Helper()
	return list[corev1.Pod](c, kube.Pods.Kind, lullNamespace, "serving.knative.dev/service="+function)
}

// awaitZero waits until the function has no pod, not even one that drains.
func (c cluster) awaitZero(function string) time.Time {
	c.t.Helper()
	return c.await(function+" has no pod", func() bool { return len(c.podsOf(function)) == 0 })
}

// isAwake is false if the next request would need a new pod.
func (c cluster) isAwake(function string) bool {
	c.t.Helper()
	return slices.ContainsFunc(c.podsOf(function), func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })
}

func (c cluster) awaitScaleDown(function string) {
	c.t.Helper()
	c.await(function+" is scaled to zero", func() bool { return !c.isAwake(function) })
}

// functionStatus is part of what `lull status -o json` prints.
type functionStatus struct {
	Name        string    `json:"name"`
	LastSweep   time.Time `json:"lastSweep"`
	DeadLetters int       `json:"deadLetters"`
}

func (c cluster) status(functions ...string) []functionStatus {
	c.t.Helper()
	var status struct {
		Functions []functionStatus `json:"functions"`
	}
	printed := c.lull("status -o json " + strings.Join(functions, " "))
	require.NoError(c.t, json.Unmarshal([]byte(printed.stdout), &status), printed.String())
	require.NotEmpty(c.t, status.Functions, printed.String())
	return status.Functions
}

func (c cluster) awaitDeadLetter(function string) {
	c.t.Helper()
	c.await(function+" has a dead letter", func() bool { return c.status(function)[0].DeadLetters > 0 })
}

// awaitHistory waits for a line of `lull history` that has all the phrases.
func (c cluster) awaitHistory(r release, phrases ...string) {
	c.t.Helper()
	c.await(fmt.Sprintf("the history has %q", phrases), func() bool {
		return slices.ContainsFunc(strings.Split(c.lullOf(r, "", "history").stdout, "\n"), func(line string) bool {
			return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(line, phrase) })
		})
	})
}
