package replica_test

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/replica"
	"lull.dev/lull/internal/test/rig"
)

const objects = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: web}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Endpoints, metadata: {namespace: shop, name: web}}
---
{apiVersion: v1, kind: ReplicationController, metadata: {namespace: shop, name: web},
 spec: {template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: shop, name: web}, spec: {defaultBackend: {service: {name: a, port: {number: 1}}}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {namespace: shop, name: web}, spec: {podSelector: {}}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: a, metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: one, labels: {doomed: "no"}}, data: {a: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: two, labels: {doomed: "yes"}}}
---
{apiVersion: v1, kind: ConfigMap, data: {kept: "1", dropped: "2", theirs: "3"}, metadata: {namespace: shop, name: applied, annotations: {
  kubectl.kubernetes.io/last-applied-configuration:
    '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"applied","namespace":"shop"},"data":{"kept":"1","dropped":"2"}}'}}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: shop, name: leader}, spec: {holderIdentity: theirs}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: pending}, spec: {containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: guarded}, spec: {containers: [{name: a, image: a}]},
 status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: shop, name: all}, spec: {maxUnavailable: 0, selector: {}},
 status: {observedGeneration: 1, disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: kube-node-lease, name: n1}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: queues.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {kind: Queue, plural: queues}, versions: [{name: v1, served: true, storage: true,
  subresources: {status: {}}, SCHEMA}]}}
---
{apiVersion: example.com/v1, kind: Queue, metadata: {namespace: shop, name: q}, spec: {size: 1}, status: {ready: true}}
`

const (
	anySchema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	// converted is a kind whose webhook is nowhere.
	converted = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: topics.example.com}, spec: {
  group: example.com, scope: Cluster, names: {kind: Topic, plural: topics},
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: shop, name: absent}}}},
  versions: [{name: v1, served: true, storage: true, SCHEMA}, {name: v2, served: true, storage: false, SCHEMA}]}}`
)

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

// scene is a cluster and a copy of it.
type scene struct {
	*replica.Replica
	config         *rest.Config
	cluster, proxy dynamic.Interface

	mu sync.Mutex
	// asked is what has reached the cluster.
	asked []string
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func TestACopy(t *testing.T) {
	cluster := rig.NewCluster(t, "--watch-cache=false")
	s := &scene{cluster: dynamic.NewForConfigOrDie(cluster.Config)}
	rig.Eventually(t, "the CRD is served, and all is applied", func() bool {
		return cluster.Applier.Apply(t.Context(), []byte(strings.ReplaceAll(objects, "SCHEMA", anySchema))) == nil
	})
	_, err := s.cluster.Resource(configMaps).Namespace("shop").Patch(t.Context(), "applied", types.JSONPatchType, []byte(
		`[{"op":"replace","path":"/metadata/managedFields/0/manager","value":"kubectl-client-side-apply"},
		  {"op":"replace","path":"/metadata/managedFields/0/operation","value":"Update"}]`), metav1.PatchOptions{})
	require.NoError(t, err)
	tapped := rest.CopyConfig(cluster.Config)
	tapped.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			assert.Equal(t, http.MethodGet, request.Method)
			s.mu.Lock()
			s.asked = append(s.asked, request.URL.Path)
			s.mu.Unlock()
			switch request.URL.Path {
			case "/apis/cut.example.com/v1":
				return nil, io.ErrUnexpectedEOF
			case "/apis/aggregated.example.com/v1":
				const served = `{"resources": [{"name": "machines/start", "namespaced": true}]}`
				return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(served))}, nil
			}
			return next.RoundTrip(request)
		})
	})
	// etcd would read this in place of its flags.
	t.Setenv("ETCD_CONFIG_FILE", filepath.Join(t.TempDir(), "absent"))
	s.Replica, err = replica.Start(t.Context(), tapped, replica.Options{})
	require.NoError(t, err)
	defer s.Stop()
	s.config, err = s.Listen()
	require.NoError(t, err)
	s.config.QPS, s.config.WarningHandler = -1, rest.NoWarnings{}
	s.proxy = dynamic.NewForConfigOrDie(s.config)

	// Each builds on those before it.
	t.Run("a get copies one object", s.aGetCopiesOneObject)
	t.Run("a write stays in the copy, and a later list does not undo it", s.aWriteStays)
	t.Run("a binding is a write to its pod, and an eviction heeds a budget", s.podsAreBoundAndEvicted)
	t.Run("every kind is as it was", s.everyKindIsAsItWas)
	t.Run("a client that waits for its first objects is not idle", s.aFirstListIsUnderWay)
	t.Run("admission has what it reads", s.admissionHasWhatItReads)
	t.Run("apply is kubectl's", s.applyIsKubectls)
	t.Run("a kind with a conversion webhook is kept in the version asked for", s.aConvertedKindHasOneVersion)
	t.Run("an election alone is no work", s.anElectionIsNoWork)
	t.Run("an answer that may not be the cluster's is named", s.doubtfulAnswersAreNamed)
	t.Run("what would leave the API server is blocked", s.callsBeyondAreBlocked)
}

func (s *scene) aGetCopiesOneObject(t *testing.T) {
	_, err := s.proxy.Resource(configMaps).Namespace("shop").Get(t.Context(), "one", metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, []string{"/api/v1/namespaces/shop/configmaps/one"}, s.asked)
}

func (s *scene) aWriteStays(t *testing.T) {
	ctx, maps := t.Context(), s.proxy.Resource(configMaps).Namespace("shop")
	object := func(metadata map[string]any) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}}
	}
	_, err := maps.Create(ctx, object(map[string]any{"name": "applied"}), metav1.CreateOptions{})
	require.True(t, apierrors.IsAlreadyExists(err), "an object that was never read is there too")
	_, err = maps.Patch(ctx, "one", types.MergePatchType, []byte(`{"data":{"a":"2"}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	_, err = maps.Create(ctx, object(map[string]any{"generateName": "made-"}), metav1.CreateOptions{})
	require.NoError(t, err)
	require.NoError(t, maps.DeleteCollection(ctx, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}, metav1.ListOptions{LabelSelector: "doomed=yes"}))

	listed, err := maps.List(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, listed.Items, 3)
	differences, err := s.Differences(ctx)
	require.NoError(t, err)
	require.Len(t, differences, 4)
	require.Equal(t, differences[0].Before, differences[0].After)
	require.Equal(t, map[string]any{"a": "1"}, differences[1].Before.Object["data"])
	require.Equal(t, map[string]any{"a": "2"}, differences[1].After.Object["data"])
	require.Nil(t, differences[2].Before)
	require.Nil(t, differences[3].After)
}

func (s *scene) everyKindIsAsItWas(t *testing.T) {
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(s.config).ServerPreferredResources()
	require.NoError(t, err)
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"watch"}}, lists))
	require.NoError(t, err)
	compared := 0
	for resource := range resources {
		theirs, err := s.cluster.Resource(resource).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		ours, err := s.proxy.Resource(resource).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		copied := map[types.UID]unstructured.Unstructured{}
		for _, object := range ours.Items {
			copied[object.GetUID()] = object
		}
		for _, object := range theirs.Items {
			same, found := copied[object.GetUID()]
			switch {
			case resource == configMaps, object.GetName() == "pending":
			case object.GetKind() == "Lease":
				assert.Equal(t, object.GetNamespace() == "kube-node-lease", found, "only a node's Lease is copied")
			case assert.True(t, found, "%s %s", resource, object.GetName()) && object.GetNamespace() == "shop":
				same.SetResourceVersion(object.GetResourceVersion())
				assert.Equal(t, object, same)
				compared++
			}
		}
	}
	require.GreaterOrEqual(t, compared, 6)
	require.Len(t, s.Unseen(), 2)
	require.Contains(t, s.Unseen()[0], "Leases")
}

func (s *scene) aFirstListIsUnderWay(t *testing.T) {
	maps := s.proxy.Resource(configMaps)
	_, err := maps.Watch(t.Context(), metav1.ListOptions{SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan})
	require.True(t, apierrors.IsBadRequest(err), "an informer then lists in pages, and nothing tells how long a stream's first event takes")

	for _, selector := range []string{"", "nothing=matches"} {
		watch, err := maps.Watch(t.Context(), metav1.ListOptions{LabelSelector: selector})
		require.NoError(t, err)
		rig.Eventually(t, "it is idle once it has them", func() bool { return time.Since(s.Activity().Last) > 50*time.Millisecond })
		watch.Stop()
	}
}

func (s *scene) apply(t *testing.T, text string) ([]replica.Difference, error) {
	parsed, err := objectfile.Parse("edit.yaml", []byte(strings.ReplaceAll(text, "SCHEMA", anySchema)))
	require.NoError(t, err)
	_, applied, err := s.Apply(t.Context(), parsed, "shop")
	return applied, err
}

func (s *scene) admissionHasWhatItReads(t *testing.T) {
	differences, err := s.apply(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	require.NoError(t, err)
	class, _, _ := unstructured.NestedString(differences[0].After.Object, "spec", "storageClassName")
	require.Equal(t, "fast", class)
}

func (s *scene) applyIsKubectls(t *testing.T) {
	differences, err := s.apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: applied}, data: {kept: "4"}}`)
	require.NoError(t, err)
	require.Equal(t, map[string]any{"kept": "4", "theirs": "3"}, differences[0].After.Object["data"])

	_, err = s.apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}`)
	require.ErrorContains(t, err, "edit.yaml, document 1: ConfigMap a")
	_, err = s.apply(t, `{apiVersion: example.com/v1, kind: Absent, metadata: {name: a}}`)
	require.ErrorContains(t, err, "give its CRD too")
	_, err = s.apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: ../secrets/a}}`)
	require.ErrorContains(t, err, "cannot be a name")
}

func (s *scene) aConvertedKindHasOneVersion(t *testing.T) {
	differences, err := s.apply(t, "{apiVersion: example.com/v2, kind: Topic, metadata: {name: t}}\n---\n"+converted)
	require.NoError(t, err)
	versions, _, _ := unstructured.NestedSlice(differences[0].After.Object, "spec", "versions")
	require.Equal(t, true, versions[0].(map[string]any)["storage"], "the plan shows the CRD as it was given")

	_, served, err := discovery.NewDiscoveryClientForConfigOrDie(s.config).ServerGroupsAndResources()
	require.NoError(t, err)
	resources, err := discovery.GroupVersionResources(served)
	require.NoError(t, err)
	topics := schema.GroupVersionResource{Group: "example.com", Version: "v2", Resource: "topics"}
	require.Contains(t, resources, topics)
	require.Contains(t, resources, topics.GroupResource().WithVersion("v1").GroupVersion().WithResource("queues"))

	_, err = s.proxy.Resource(topics).Get(t.Context(), "t", metav1.GetOptions{})
	require.NoError(t, err)
	topics.Version = "v1"
	_, err = s.proxy.Resource(topics).Get(t.Context(), "t", metav1.GetOptions{})
	require.Error(t, err)
	require.Contains(t, strings.Join(s.Unseen(), "\n"), "conversion webhook")
}

// send gives the status of the proxy's answer.
func (s *scene) send(t *testing.T, method, path, body string) int {
	client, err := rest.HTTPClientFor(s.config)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, s.config.Host+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}

func (s *scene) podsAreBoundAndEvicted(t *testing.T) {
	const shop = "/api/v1/namespaces/shop"
	require.Equal(t, http.StatusCreated, s.send(t, http.MethodPost, shop+"/bindings", `{"metadata": {"name": "pending"}, "target": {"name": "n1"}}`))
	differences, err := s.Differences(t.Context())
	require.NoError(t, err)
	require.Len(t, differences, 1)
	node, _, _ := unstructured.NestedString(differences[0].After.Object, "spec", "nodeName")
	require.Equal(t, "n1", node)

	eviction := `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "guarded"}}`
	require.Equal(t, http.StatusTooManyRequests, s.send(t, http.MethodPost, shop+"/pods/guarded/eviction", eviction))
	_, err = s.Differences(t.Context())
	require.NoError(t, err)
}

func (s *scene) anElectionIsNoWork(t *testing.T) {
	before := s.Activity().Calls
	require.Equal(t, http.StatusNotFound, s.send(t, http.MethodGet, "/apis/coordination.k8s.io/v1/namespaces/shop/leases/leader", ""))
	require.Equal(t, before, s.Activity().Calls)
}

func (s *scene) doubtfulAnswersAreNamed(t *testing.T) {
	s.send(t, http.MethodGet, "/apis/cut.example.com/v1", "")
	s.send(t, http.MethodPut, "/apis/aggregated.example.com/v1/namespaces/shop/machines/m/start", "{}")
	s.send(t, http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", `{"spec": {"user": "u", "resourceAttributes": {"verb": "get"}}}`)
	s.send(t, http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", `{"spec": {"resourceAttributes": {"verb": "get"}}}`)
	unseen := strings.Join(s.Unseen(), "\n")
	require.Contains(t, unseen, "cut.example.com")
	require.Contains(t, unseen, "machines.aggregated.example.com/start shop/m")
	require.Contains(t, unseen, " subjectaccessreviews")
	require.NotContains(t, unseen, "selfsubjectaccessreviews")
}

func (s *scene) callsBeyondAreBlocked(t *testing.T) {
	before := len(s.asked)
	for path, code := range map[string]int{
		"/api/v1/namespaces/shop/pods/web/exec":              http.StatusForbidden,
		"/api/v1/namespaces/shop/pods/web/portforward":       http.StatusForbidden,
		"/api/v1/namespaces/shop/services/web:80/proxy/drop": http.StatusForbidden,
		"/api/v1/nodes/n1/proxy/run":                         http.StatusForbidden,
		"/version/../api/v1/nodes/n1/proxy/run":              http.StatusBadRequest,
	} {
		require.Equal(t, code, s.send(t, http.MethodGet, path, ""), path)
	}
	require.Len(t, s.asked, before)
	require.Contains(t, s.Unseen(), "what a call to pods/exec shop/web would do: it was blocked")

	stranger := rest.CopyConfig(s.config)
	stranger.BearerToken = "another"
	_, err := dynamic.NewForConfigOrDie(stranger).Resource(configMaps).List(t.Context(), metav1.ListOptions{})
	require.True(t, apierrors.IsUnauthorized(err))
}
