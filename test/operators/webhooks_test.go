package operators

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
)

// webhookManifests take a namespace and a caBundle.
const webhookManifests = `
{apiVersion: v1, kind: Service, metadata: {namespace: %[1]s, name: webhooks}, spec: {selector: {app: manager}, ports: [{port: 443, targetPort: 9443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: defaults.example.com
  clientConfig: {service: {namespace: %[1]s, name: webhooks, path: /mutate}, caBundle: %[2]q}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: inputs.example.com
  clientConfig: {service: {namespace: %[1]s, name: webhooks, path: /validate}, caBundle: %[2]q}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
`

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s.example.com}
spec:
  group: %[1]s.example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {namespace: %[1]s, name: webhooks, path: /convert}, caBundle: %[2]q}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {width: {type: integer}}}}}
`

// hooked is the program with webhooks, asleep. The API server verifies its certificate.
type hooked struct {
	*quirky
	certificates string
	flags        []string
}

// TestWebhooksAreAnsweredFromZero_Long has the API server pick endpoints itself, since no kube-proxy runs here.
func TestWebhooksAreAnsweredFromZero_Long(t *testing.T) {
	requireIsolation(t)
	binary, c := buildQuirks(t), startCluster(t, "--enable-aggregator-routing")
	for i, each := range []struct {
		name string
		play func(*hooked)
	}{
		{"at every moment of a sleep, and as the source is replaced", (*hooked).atEveryMoment},
		{"defaults, refusals and conversions, with a mounted certificate", (*hooked).allKinds},
		{"its own rotator replaces a certificate that expired in a sleep", (*hooked).ownRotator},
		{"it stays awake if each pod makes its own authority", (*hooked).authorityInPod},
		{"it stays awake if it starts too slowly", (*hooked).slowStart},
		{"it stays awake while a call could go wrong", (*hooked).unsafe},
		{"its Deployment answers again", (*hooked).goingBack},
	} {
		t.Run(each.name, func(t *testing.T) {
			t.Parallel()
			each.play(c.newHooked(t, binary, fmt.Sprint("hooks-", i)))
		})
	}
}

func (c *cluster) newHooked(t *testing.T, binary, name string) *hooked {
	h := &hooked{quirky: c.newQuirky(t, binary, name, true), certificates: t.TempDir()}
	role := &rbacv1.ClusterRole{}
	require.NoError(t, c.Get(t.Context(), client.ObjectKey{Name: name}, role))
	role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{admissionv1.GroupName, name + ".example.com"}, Resources: []string{"*"}, Verbs: []string{"*"}})
	require.NoError(t, c.Update(t.Context(), role))
	h.add(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "source"}})

	address, err := child.FreeAddress()
	require.NoError(t, err)
	port := netip.MustParseAddrPort(address).Port()
	h.flags = []string{"--leader-elect", "--cert-dir", h.certificates, fmt.Sprint("--webhook-port=", port)}
	h.hosted = declaration.Operator{
		Namespace: name, Deployment: "manager", Selector: "app=manager", SourceRole: "source",
		Webhooks: []declaration.Webhook{{Service: "webhooks", Target: int32(port)}}, Mutating: []string{name}, Validating: []string{name},
	}
	return h
}

// mount is what cert-manager and the kubelet do. It gives the caBundle.
func (h *hooked) mount() string {
	certificate, key, err := cert.GenerateSelfSignedCertKey("webhooks."+h.name+".svc", nil, nil)
	require.NoError(h, err)
	require.NoError(h, os.WriteFile(filepath.Join(h.certificates, corev1.TLSCertKey), certificate, 0o600))
	require.NoError(h, os.WriteFile(filepath.Join(h.certificates, corev1.TLSPrivateKeyKey), key, 0o600))
	return base64.StdEncoding.EncodeToString(certificate)
}

func (h *hooked) install(manifests, bundle string, flags ...string) {
	require.NoError(h, h.applier.Apply(h.Context(), fmt.Appendf(nil, manifests, h.name, bundle)))
	h.start("webhooks", append(h.flags, flags...)...)
}

// ask makes two calls that store nothing, and checks the answers.
func (h *hooked) ask() {
	defaulted, refused := h.object("asked"), h.object("asked")
	refused.Data = data{"in": "bad"}
	if assert.NoError(h, h.Create(h.Context(), defaulted, client.DryRunAll)) {
		assert.Equal(h, "default", defaulted.Data["in"])
	}
	assert.ErrorContains(h, h.Create(h.Context(), refused, client.DryRunAll), "that input is bad")
}

func (h *hooked) allKinds() {
	h.install(webhookManifests+"---"+widgetCRD, h.mount(), "--widgets")
	h.create("a", nil)
	h.awaitOut("a", "default")
	h.sleep()
	h.ask()
	h.sleep()

	const widget = "{apiVersion: %[1]s.example.com/%[2]s, kind: Widget, metadata: {namespace: %[1]s, name: a}, width: 3}"
	h.add(parse(widget, h.name, "v2"))
	stored := parse(widget, h.name, "v1")
	require.NoError(h, h.Get(h.Context(), client.ObjectKeyFromObject(stored), stored))
	require.EqualValues(h, 3, stored.Object["size"])
	h.sleep()
}

func (h *hooked) atEveryMoment() {
	h.install(webhookManifests, h.mount())
	logs := func(line string) func() {
		return func() {
			before := strings.Count(h.output(), line)
			h.until(func(context.Context) error {
				if strings.Count(h.output(), line) == before {
					return errors.New("it has not logged " + line)
				}
				return nil
			})
		}
	}
	var calls sync.WaitGroup
	for _, await := range []func(){h.sleep, logs("stopping the operator"), h.lull.awaitStop} {
		await()
		for range 10 {
			calls.Go(h.ask)
		}
		calls.Wait()
	}

	old := h.lull.source
	calls.Go(func() {
		for ; ; h.ask() {
			select {
			case <-old.Exited:
				h.ask()
				return
			default:
			}
		}
	})
	h.lull.startSource()
	require.Zero(h, old.End())
	calls.Wait()

	// The pod that has the slice is the one that ends, as when a rollout is undone.
	survivor, before := h.lull.source, h.relay()
	h.lull.startSource()
	h.until(func(context.Context) error {
		if h.relay() == before {
			return errors.New("the new pod has not taken the slice")
		}
		return nil
	})
	require.Zero(h, h.lull.source.End())
	h.lull.source = survivor
	require.Equal(h, before, h.relay())
	h.ask()
	h.sleep()
}

func (h *hooked) relay() string {
	var slice discoveryv1.EndpointSlice
	require.NoError(h, h.Get(h.Context(), client.ObjectKey{Namespace: h.name, Name: "lull-webhooks"}, &slice))
	return declaration.RelayOf(&slice)
}

func (h *hooked) ownRotator() {
	h.install(webhookManifests, "", "--rotate-after=50s")
	h.ask()
	h.lull.awaitRecord("its authority lasts", func(o record.Operator) bool { return o.TrustRewrites == 0 && o.Asleep })
	h.sleep()
	issued, err := cert.CertsFromFile(filepath.Join(h.certificates, corev1.TLSCertKey))
	require.NoError(h, err)
	wake := h.lull.record().Timers.Of("certificate").At
	require.WithinRange(h, wake, time.Now().Add(-time.Minute), issued[0].NotAfter, "it would have been woken in time")
	h.beforeItWakes(func() { time.Sleep(time.Until(issued[0].NotAfter)) })
	h.ask()
	require.Len(h, h.notes("renewed"), 1)
}

func (h *hooked) authorityInPod() {
	h.install(webhookManifests, "", "--rotate-after=1h", "--keep-in-pod")
	h.lull.awaitRecord("it needs a Secret", func(o record.Operator) bool { return strings.Contains(o.StaysAwake, "in a Secret") })
	h.ask()
}

func (h *hooked) slowStart() {
	require.NoError(h, h.applier.Apply(h.Context(), fmt.Appendf(nil, webhookManifests, h.name, h.mount())))
	h.launch("webhooks", append(h.flags, "--listen-after=9s")...)
	h.lull.awaitRecord("it is slow", func(o record.Operator) bool { return strings.Contains(o.StaysAwake, "have it start sooner") })
}

func (h *hooked) unsafe() {
	h.install(webhookManifests, h.mount())
	configuration := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: h.name}}
	edit := func(fields string) {
		patch := fmt.Appendf(nil, `{"webhooks": [{"name": "inputs.example.com", %s}]}`, fields)
		require.NoError(h, h.Patch(h.Context(), configuration, client.RawPatch("application/strategic-merge-patch+json", patch)))
	}
	staysAwake := func(advice string) {
		h.lull.awaitRecord("it needs "+advice, func(o record.Operator) bool { return strings.Contains(o.StaysAwake, advice) })
	}
	edit(`"timeoutSeconds": 10`)
	staysAwake("set timeoutSeconds: 30")
	edit(`"timeoutSeconds": 30, "failurePolicy": "Ignore"`)
	staysAwake("set Fail")
	edit(`"failurePolicy": "Fail"`)
	h.sleep()
}

func (h *hooked) goingBack() {
	h.install(webhookManifests, h.mount())
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.name, Name: "manager-x", Labels: data{"app": "manager"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "manager", Image: "manager"}}},
	}
	h.add(pod)
	h.ask()
	h.sleep()

	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: newPodIP()}
	require.NoError(h, h.Status().Update(h.Context(), pod))
	starts := h.starts()
	h.startPlainly(h.T)
	h.ask()
	require.Equal(h, starts+1, h.starts(), "lull has started no copy beside it")

	slice := client.ObjectKey{Namespace: h.name, Name: "lull-webhooks"}
	require.NoError(h, h.Get(h.Context(), slice, &discoveryv1.EndpointSlice{}))
	h.lull.edit(func(r *record.Record) { r.Paused = time.Now().Format(time.RFC3339) })
	h.until(func(ctx context.Context) error {
		err := h.Get(ctx, slice, &discoveryv1.EndpointSlice{})
		if err == nil {
			return errors.New("the Service still leads to the source")
		}
		return client.IgnoreNotFound(err)
	})
}
