package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// served reports whether the cluster has a kind. It asks for an object that need
// not exist, since the answer differs when the kind itself is missing.
func (e *examination) served(ctx context.Context, kind kube.Kind) (bool, error) {
	_, err := kube.Resource[knative.AnyObject]{Kind: kind}.Get(ctx, e.Reader(), e.Namespace, "lull-doctor")
	if kube.IsMissingKind(err) {
		return false, nil
	}
	return true, err
}

// features reads each flag that the install needs from Knative's ConfigMaps.
func (e *examination) features(ctx context.Context) error {
	read := map[kube.Ref]*corev1.ConfigMap{}
	for _, feature := range e.neededFeatures() {
		ref := kube.ConfigMaps.Ref(feature.Namespace, feature.ConfigMap)
		flags, known := read[ref]
		if !known {
			var err error
			if flags, err = kube.ConfigMaps.Get(ctx, e.Reader(), ref.Namespace, ref.Name); err != nil {
				return err
			}
			read[ref] = flags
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

// kinds finds the kinds that the functions need and the cluster lacks, and the watched fields that a kind lacks.
func (e *examination) kinds(ctx context.Context) error {
	var needed []kube.Kind
	for _, fn := range e.Functions {
		for _, kind := range kindsOf(fn.Wanted.Spec) {
			if !slices.Contains(needed, kind) {
				needed = append(needed, kind)
			}
		}
	}
	served, err := bulk.Map(ctx, needed, func(kind kube.Kind) (bool, error) { return e.served(ctx, kind) })
	if err != nil {
		return err
	}
	badFields, err := bulk.Map(ctx, e.Functions, func(fn installed.Member) (string, error) { return e.badField(ctx, fn.Wanted.Spec) })
	for i, fn := range e.Functions {
		for _, kind := range kindsOf(fn.Wanted.Spec) {
			switch {
			case served[slices.Index(needed, kind)]:
			case kind.Optional:
				e.find(Warning, "install that CRD, or turn off the setting that asks for it",
					"%s is set to use %s, which the cluster does not serve", fn.Name, kind)
			default:
				e.find(Problem, "install that CRD, or the project that defines it",
					"%s needs %s, which the cluster does not serve", fn.Name, kind)
			}
		}
		if badFields[i] != "" {
			e.find(Problem, "correct the path, or install the version of the CRD that has it", "%s would miss changes: %s", fn.Name, badFields[i])
		}
	}
	return err
}

// kindsOf gives the kinds that a function needs, and that a cluster may lack.
func kindsOf(spec function.Spec) []kube.Kind {
	kinds := engine.RequiredKinds(spec)
	for _, watch := range spec.Watches {
		if watch.Kind.Custom && !slices.Contains(kinds, watch.Kind) {
			kinds = append(kinds, watch.Kind)
		}
	}
	return kinds
}

// badField describes a watched field that its kind does not have, or gives "". It fails if a schema could not be read.
func (e *examination) badField(ctx context.Context, spec function.Spec) (string, error) {
	err := declaration.CheckFieldsOnServer(ctx, e.Config, spec.Watches)
	_, refused := errors.AsType[*apierrors.StatusError](err)
	_, unreached := errors.AsType[*url.Error](err)
	if err == nil || refused || unreached {
		return "", err
	}
	return err.Error(), nil
}
