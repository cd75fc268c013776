package operators

import (
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	samplev1 "k8s.io/sample-controller/pkg/apis/samplecontroller/v1alpha1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	jobsetv1 "sigs.k8s.io/jobset/api/jobset/v1alpha2"
	jobsetcontrollers "sigs.k8s.io/jobset/pkg/controllers"
	jobsetfeatures "sigs.k8s.io/jobset/pkg/features"
	jobsetwebhooks "sigs.k8s.io/jobset/pkg/webhooks"
	disaggregatedv1 "sigs.k8s.io/lws/api/disaggregatedset/v1"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"
	lwscontrollers "sigs.k8s.io/lws/pkg/controllers"
	disaggregated "sigs.k8s.io/lws/pkg/controllers/disaggregatedset"
	lwswebhooks "sigs.k8s.io/lws/pkg/webhooks"
	disaggregatedwebhooks "sigs.k8s.io/lws/pkg/webhooks/disaggregatedset"

	webv1 "lull.dev/lull/internal/test/operator/api/v1"
)

var scheme = runtime.NewScheme()

func init() {
	builder := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme, jobsetv1.AddToScheme, lwsv1.AddToScheme, disaggregatedv1.AddToScheme, samplev1.Install, webv1.AddToScheme,
	)
	utilruntime.Must(builder.AddToScheme(scheme))
	// Without it, a JobSet cannot be scaled.
	utilruntime.Must(jobsetfeatures.SetEnable(jobsetfeatures.ElasticJobSet, true))
}

// operator is a program, and the histories to play to it.
type operator struct {
	// name is also that of the namespace in which its histories are played.
	name string
	// command starts its own main package. Each call has ports of its own.
	command func(*testing.T) []string
	crds    func(*testing.T) []string
	rules   func(*testing.T) []rbacv1.PolicyRule
	// maxSleep is for one whose timers cannot be seen.
	maxSleep time.Duration
	// leastSleep is for one whose histories have a timer.
	leastSleep time.Duration
	// kinds are all that it and the stand-ins write, but for Events.
	kinds []client.ObjectList

	// unfinished says what it has still to do. Without it, the controllers themselves are asked.
	unfinished  func(snapshot) error
	indexes     func(context.Context, client.FieldIndexer) error
	controllers func(client.Client, func(name string) events.EventRecorder) []controller

	// The fields up to defaulted are for one with webhooks. module holds the folder config, which has webhook.
	module, config string
	webhooks       func(ctrl.Manager) error
	// defaulted is a field of the sample's spec that only a webhook sets.
	sample    *unstructured.Unstructured
	defaulted string

	// histories gives the moves of one set for each hand of actions, from its creation to its end.
	histories func(r *rand.Rand, hands [][]action) [][]move
	actions   []action
}

// controller is one of an operator's reconcilers.
type controller struct {
	reconciler reconcile.Reconciler
	// serves reports whether an object is one of its keys.
	serves func(client.Object) bool
	// counts is set if it asks to be run later only when it has work left for then.
	counts bool
}

func is[T client.Object](object client.Object) bool {
	_, ok := object.(T)
	return ok
}

var jobSet = &operator{
	name: "jobset", module: "sigs.k8s.io/jobset", config: "config/components", leastSleep: timedSleep,
	command: func(t *testing.T) []string {
		return upstreamJobSet.onLoopback(t, "featureGates: {ElasticJobSet: true}")
	},
	crds: upstreamJobSet.crdFiles, rules: upstreamJobSet.rulesIn("config/components/rbac/role.yaml"),
	kinds: []client.ObjectList{&jobsetv1.JobSetList{}, &batchv1.JobList{}, &corev1.ServiceList{}, &corev1.PodList{}},
	indexes: func(ctx context.Context, indexer client.FieldIndexer) error {
		return errors.Join(jobsetcontrollers.SetupJobSetIndexes(ctx, indexer), jobsetcontrollers.SetupPodIndexes(ctx, indexer))
	},
	controllers: func(c client.Client, recorder func(string) events.EventRecorder) []controller {
		return []controller{
			{reconciler: jobsetcontrollers.NewJobSetReconciler(c, scheme, recorder("jobset")), serves: is[*jobsetv1.JobSet], counts: true},
			{reconciler: jobsetcontrollers.NewPodReconciler(c, scheme, recorder("pod")), serves: isPlacedLeader},
		}
	},
	webhooks: jobsetwebhooks.Setup,
	sample:   parse(jobSetTemplate, 0, "", "AnyOrder", "Recreate"), defaulted: "network",
	histories: jobSetHistories,
	actions:   jobSetActions,
}

var leaderWorkerSet = &operator{
	name: "lws", module: "sigs.k8s.io/lws", config: "config",
	command: func(t *testing.T) []string { return upstreamLWS.onLoopback(t, "") },
	crds:    upstreamLWS.crdFiles, rules: upstreamLWS.rulesIn("config/rbac/role.yaml"),
	kinds: []client.ObjectList{
		&disaggregatedv1.DisaggregatedSetList{}, &lwsv1.LeaderWorkerSetList{},
		&appsv1.StatefulSetList{}, &appsv1.ControllerRevisionList{}, &corev1.ServiceList{}, &corev1.PodList{},
	},
	indexes: func(_ context.Context, indexer client.FieldIndexer) error {
		return lwscontrollers.SetupIndexes(indexer)
	},
	controllers: func(c client.Client, recorder func(string) events.EventRecorder) []controller {
		roles := &disaggregated.DisaggregatedSetReconciler{
			Client: c, Scheme: scheme, Record: recorder("disaggregatedset"),
			LWSManager: disaggregated.NewLeaderWorkerSetManager(c), ServiceManager: disaggregated.NewServiceManager(c, scheme),
		}
		record := recorder("leaderworkerset")
		return []controller{
			{reconciler: lwscontrollers.NewLeaderWorkerSetReconciler(c, scheme, record), serves: is[*lwsv1.LeaderWorkerSet]},
			{reconciler: roles, serves: is[*disaggregatedv1.DisaggregatedSet]},
			{reconciler: lwscontrollers.NewPodReconciler(c, scheme, record, nil), serves: is[*corev1.Pod]},
		}
	},
	webhooks: func(manager ctrl.Manager) error {
		return errors.Join(
			lwswebhooks.SetupLeaderWorkerSetWebhook(manager),
			lwswebhooks.NewPodWebhook(nil).Setup(manager),
			disaggregatedwebhooks.SetupDisaggregatedSetWebhook(manager),
		)
	},
	sample: parse(bareLWS), defaulted: "networkConfig",
	histories: lwsHistories,
	actions:   lwsActions,
}

// isPlacedLeader reports whether a pod is the first of a Job that has a rack to itself, and has a node.
func isPlacedLeader(object client.Object) bool {
	pod, ok := object.(*corev1.Pod)
	return ok && isExclusive(pod) && indexOf(pod) == 0 && pod.Spec.NodeName != "" && !isTerminating(pod)
}

func isExclusive(object client.Object) bool {
	return object.GetAnnotations()[jobsetv1.ExclusiveKey] != ""
}

// path is where one of the operator's own manifests is, in the module cache.
func (o *operator) path(t *testing.T, name string) string {
	return filepath.Join(moduleDir(t, o.module), o.config, name)
}

func (u *upstream) rulesIn(path string) func(*testing.T) []rbacv1.PolicyRule {
	return func(t *testing.T) []rbacv1.PolicyRule { return rulesIn(t, filepath.Join(moduleDir(t, u.module), path)) }
}
