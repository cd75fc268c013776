package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/engine"

	"lull.dev/lull/internal/stored/declaration"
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

// features reads each flag that the install needs from Knative's ConfigMaps.
func (e *examination) features(ctx context.Context) error {
	for _, feature := range e.neededFeatures() {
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
	return nil
}

func (e *examination) neededFeatures() (features []manifests.Feature) {
	for _, install := range e.Installs() {
		features = append(features, manifests.Features(install)...)
	}
	for _, fn := range e.Functions {
		// With no file, only its Service has what an operator's pod took from its Deployment.
		if e.File == nil && fn.Operator() != nil && fn.Service != nil {
			features = append(features, manifests.FeaturesOf(fn.Name+"'s ", fn.Service)...)
		}
	}
	return features
}

// isOn ignores case, as Knative does. Serving admits a pod's field unless its
// flag is disabled, so "allowed" is enough there.
func isOn(key, value string) bool {
	return strings.EqualFold(value, "enabled") || (strings.HasPrefix(key, "kubernetes.podspec-") && strings.EqualFold(value, "allowed"))
}

func (e *examination) kinds(ctx context.Context) error {
	for _, fn := range e.Functions {
		kinds := engine.RequiredKinds(fn.Wanted.Spec)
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
		if err := declaration.CheckFieldsOnServer(ctx, e.Config, fn.Wanted.Spec.Watches); err != nil {
			if _, unread := errors.AsType[*apierrors.StatusError](err); unread {
				return err
			}
			e.find(Problem, "correct the path, or install the version of the CRD that has it", "%s would miss changes: %v", fn.Name, err)
		}
	}
	return nil
}
