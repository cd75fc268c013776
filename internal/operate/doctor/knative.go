package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
			e.find(Problem, "install it, as knative.dev/docs/install describes; only `"+e.Program+" up` works without it",
				"Knative %s is not installed", part.name)
			continue
		}
		deployments, err := kube.Deployments.List(ctx, e.Reader(), kube.Query{Namespace: part.namespace})
		if err != nil {
			return err
		}
		if len(deployments) == 0 {
			e.find(Warning, "if it runs in another namespace, check it there",
				"Knative %s has its CRDs, and no Deployment in %s", part.name, part.namespace)
		}
		for _, deployment := range deployments {
			if wantsPods(deployment) && deployment.Status.AvailableReplicas == 0 {
				e.find(Problem, e.Kubectl("-n", part.namespace, "describe", "deployment", deployment.Name),
					"Knative's %s has no available pod", deployment.Name)
			}
		}
	}
	return nil
}

func wantsPods(deployment *appsv1.Deployment) bool {
	return deployment.Spec.Replicas == nil || *deployment.Spec.Replicas > 0
}

// features reads each flag that the install needs from Knative's ConfigMaps.
func (e *examination) features(ctx context.Context) error {
	for _, install := range e.Installs() {
		for _, feature := range manifests.Features(install) {
			flags, err := kube.ConfigMaps.Get(ctx, e.Reader(), feature.Namespace, feature.ConfigMap)
			if err != nil {
				return err
			}
			patch := fmt.Sprintf(`{"data":{%q:"enabled"}}`, feature.Key)
			switch {
			case flags == nil:
				e.find(Problem, "enable it there, or wherever Knative is installed", "%s needs Knative's %s, and there is no ConfigMap %s/%s",
					feature.Reason, feature.Key, feature.Namespace, feature.ConfigMap)
			case !isOn(feature.Key, flags.Data[feature.Key]):
				e.find(Problem, e.Kubectl("-n", feature.Namespace, "patch", "configmap", feature.ConfigMap, "-p", patch),
					"%s needs Knative's %s, which is not enabled", feature.Reason, feature.Key)
			}
		}
	}
	return nil
}

// isOn ignores case, as Knative does. Serving admits a pod's field unless its
// flag is disabled, so "allowed" is enough there.
func isOn(key, value string) bool {
	return strings.EqualFold(value, "enabled") || strings.HasPrefix(key, "kubernetes.podspec-") && strings.EqualFold(value, "allowed")
}

func isKnative(kind kube.Kind) bool { return strings.HasSuffix(kind.Group, ".knative.dev") }

func (e *examination) knativeObjects(ctx context.Context) error {
	objects, err := e.objects()
	if err != nil {
		return err
	}
	var wanted []knativeObject
	for _, install := range e.Installs() {
		if install.Broker != "" {
			wanted = append(wanted, knativeObject{knative.Brokers.Kind, install.Broker})
		}
	}
	for _, o := range objects {
		if isKnative(o.kind) {
			wanted = append(wanted, knativeObject{o.kind, o.rendered.GetName()})
		}
	}
	for _, o := range wanted {
		err := e.ready(ctx, o.kind, o.name)
		if kube.IsMissingKind(err) {
			e.find(Warning, "install Knative first", "not checked, since the cluster does not serve %s", o.kind)
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type knativeObject struct {
	kind kube.Kind
	name string
}

func (e *examination) ready(ctx context.Context, kind kube.Kind, name string) error {
	object, err := kube.Resource[knative.AnyObject]{Kind: kind}.Get(ctx, e.Reader(), e.Namespace, name)
	if err != nil {
		return err
	}
	if object == nil {
		e.find(Problem, e.reapply(), "%s is missing", kind.Ref(e.Namespace, name))
		return nil
	}
	if condition := object.Status.GetCondition(apis.ConditionReady); !condition.IsTrue() {
		cause := "no controller has reported on it"
		if condition != nil {
			cause = condition.Reason + ": " + condition.Message
		}
		e.find(Problem, e.Kubectl("-n", e.Namespace, "describe", kind.String(), name), "%s is not ready: %s", kind.Ref(e.Namespace, name), cause)
	}
	return nil
}

func (e *examination) kinds(ctx context.Context) error {
	for _, fn := range e.Functions {
		kinds := fn.Wanted.Spec.RequiredKinds()
		for _, watch := range fn.Wanted.Spec.Watches {
			if watch.Kind.Custom && !slices.Contains(kinds, watch.Kind) {
				kinds = append(kinds, watch.Kind)
			}
		}
		for _, kind := range kinds {
			served, err := e.served(ctx, kind)
			switch {
			case err != nil:
				return err
			case !served && kind.Optional:
				e.find(Warning, "install that CRD, or turn off the setting that asks for it",
					"%s is set to use %s, which the cluster does not serve", fn.Name, kind)
			case !served:
				e.find(Problem, "install that CRD, or the project that defines it",
					"%s needs %s, which the cluster does not serve", fn.Name, kind)
			}
		}
	}
	return nil
}
