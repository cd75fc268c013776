package doctor

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"knative.dev/pkg/apis"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/shared/kube"
)

// served asks for an object that need not exist: the answer shows whether its
// kind does.
func (e *examination) served(ctx context.Context, kind kube.Kind) (bool, error) {
	_, err := kube.Resource[knative.AnyObject]{Kind: kind}.Get(ctx, e.Reader(), e.Namespace, "lull-doctor")
	if kube.IsMissingKind(err) {
		return false, nil
	}
	return true, err
}

func (e *examination) knativeItself(ctx context.Context) error {
	for _, part := range []struct {
		name, namespace string
		kind            kube.Kind
	}{
		{"Serving", "knative-serving", knative.Services.Kind},
		{"Eventing", "knative-eventing", knative.Triggers.Kind},
	} {
		served, err := e.served(ctx, part.kind)
		if err != nil {
			return err
		}
		if !served {
			e.find(Problem, "install it, as knative.dev/docs/install describes; only `lull up` works without it", "Knative %s is not installed", part.name)
			continue
		}
		deployments, err := kube.Deployments.List(ctx, e.Reader(), kube.Query{Namespace: part.namespace})
		if err != nil {
			return err
		}
		if len(deployments) == 0 {
			e.find(Warning, "if it runs in another namespace, check it there", "Knative %s has its CRDs, and no Deployment in %s", part.name, part.namespace)
		}
		for _, deployment := range deployments {
			if wantsPods(deployment) && deployment.Status.AvailableReplicas == 0 {
				e.find(Problem, fmt.Sprintf("kubectl -n %s describe deployment %s", part.namespace, deployment.Name), "Knative's %s has no available pod", deployment.Name)
			}
		}
	}
	return nil
}

func wantsPods(deployment *appsv1.Deployment) bool {
	return deployment.Spec.Replicas == nil || *deployment.Spec.Replicas > 0
}

func (e *examination) knativeObjects(ctx context.Context) error {
	folders, err := manifests.Render(e.Install)
	if err != nil {
		return err
	}
	objects := manifests.Objects(folders...)
	for _, kind := range knative.Kinds() {
		var names []string
		if kind == knative.Brokers.Kind && e.Install.Broker != "" {
			names = append(names, e.Install.Broker)
		}
		for _, object := range objects {
			if object.GetObjectKind().GroupVersionKind().Kind == kind.Name {
				names = append(names, object.GetName())
			}
		}
		for _, name := range names {
			if err := e.ready(ctx, kind, name); kube.IsMissingKind(err) {
				e.find(Warning, "install Knative first", "not checked, since the cluster does not serve %s", kind)
				return nil
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *examination) ready(ctx context.Context, kind kube.Kind, name string) error {
	object, err := kube.Resource[knative.AnyObject]{Kind: kind}.Get(ctx, e.Reader(), e.Namespace, name)
	if err != nil {
		return err
	}
	if object == nil {
		e.find(Problem, reapply, "%s is missing", kind.Ref(e.Namespace, name))
		return nil
	}
	if condition := object.Status.GetCondition(apis.ConditionReady); !condition.IsTrue() {
		cause := "no controller has reported on it"
		if condition != nil {
			cause = condition.Reason + ": " + condition.Message
		}
		e.find(Problem, fmt.Sprintf("kubectl -n %s describe %s %s", e.Namespace, kind, name), "%s is not ready: %s", kind.Ref(e.Namespace, name), cause)
	}
	return nil
}

func (e *examination) kinds(ctx context.Context) error {
	for _, fn := range e.Functions {
		kinds := fn.Spec.RequiredKinds()
		for _, watch := range fn.Spec.Watches {
			if watch.Kind.Custom && !slices.Contains(kinds, watch.Kind) {
				kinds = append(kinds, watch.Kind)
			}
		}
		for _, kind := range kinds {
			switch served, err := e.served(ctx, kind); {
			case err != nil:
				return err
			case !served && kind.Optional:
				e.find(Warning, "install that CRD, or turn off the setting that asks for it", "%s is set to use %s, which the cluster does not serve", fn.Name, kind)
			case !served:
				e.find(Problem, "install that CRD, as docs/functions/"+fn.Name+".md describes", "%s needs %s, which the cluster does not serve", fn.Name, kind)
			}
		}
	}
	return nil
}
