package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/record"
)

// validateWorkload checks the last of layers, alone and over those below it.
// An apply that the cluster refused halfway would leave half an install.
func (f File) validateWorkload(layers ...Workload) error {
	return validateLayer(layers[len(layers)-1], f.Effective(layers...))
}

func validateLayer(own, effective Workload) error {
	return cmp.Or(
		validateLabels("labels", own.Labels),
		validateReserved("labels", own.Labels),
		require(all(sortedKeys(own.Annotations), isAnnotationKey), "annotations", "keyed by names such as example.com/owner"),
		require(apivalidation.ValidateAnnotationsSize(effective.Annotations) == nil, "annotations", "under 256 KiB in all"),
		validateReserved("annotations", own.Annotations),
		validateLabels("nodeSelector", own.NodeSelector),
		validateTolerations(own.Tolerations),
		under("affinity", validateAffinity(own.Affinity)),
		require(own.PriorityClassName == "" || isName(own.PriorityClassName), "priorityClassName", "the name of a PriorityClass"),
		effective.Resources.validate(),
		validateVariableNames("env", sortedKeys(own.Env)),
		validateVariableNames("secretEnv", sortedKeys(own.SecretEnv)),
		own.validateSecretEnv(),
		effective.validateCABundle(),
	)
}

func isAnnotationKey(key string) bool { return isQualifiedName(strings.ToLower(key)) }

func isDataKey(key string) bool { return len(validation.IsConfigMapKey(key)) == 0 }

func validateLabels(path string, labels map[string]string) error {
	for _, key := range sortedKeys(labels) {
		if !isQualifiedName(key) {
			return fmt.Errorf("%s: %.80q cannot be a label's key", path, key)
		}
		if len(validation.IsValidLabelValue(labels[key])) > 0 {
			return fmt.Errorf("%s.%s must be up to 63 letters, digits, dashes, dots and underscores", path, key)
		}
	}
	return nil
}

// validateReserved keeps the keys that find lull's objects, scale them to zero
// and keep them off the ingress, and those that Serving's webhook refuses.
func validateReserved(path string, entries map[string]string) error {
	reserved := []string{
		record.PartOfLabel, record.NameLabel, knative.VisibilityLabel, knative.BrokerClass,
		knative.MinScale, knative.MaxScale, knative.Window, knative.Target, knative.TargetBurst,
	}
	for _, key := range sortedKeys(entries) {
		knatives := path == "labels" && strings.HasPrefix(key, "serving.knative.dev/")
		if knatives || slices.Contains(reserved, key) || strings.HasPrefix(key, "lull.dev/") {
			return fmt.Errorf("%s: %.80s is set by lull or Knative: remove it", path, key)
		}
	}
	return nil
}

func validateTolerations(tolerations []corev1.Toleration) error {
	effects := []corev1.TaintEffect{"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for i, t := range tolerations {
		exists := t.Operator == corev1.TolerationOpExists
		err := cmp.Or(
			require(exists || t.Operator == "" || t.Operator == corev1.TolerationOpEqual, "operator", "Equal or Exists"),
			require(isQualifiedName(t.Key) || (exists && t.Key == ""), "key", "a taint's key"),
			require(!exists || t.Value == "", "value", "left out with the operator Exists"),
			require(len(validation.IsValidLabelValue(t.Value)) == 0, "value", "a taint's value"),
			require(slices.Contains(effects, t.Effect), "effect", "NoSchedule, PreferNoSchedule or NoExecute"),
			require(t.TolerationSeconds == nil || t.Effect == corev1.TaintEffectNoExecute, "effect", "NoExecute, to go with tolerationSeconds"),
		)
		if err != nil {
			return under(fmt.Sprintf("tolerations[%d]", i), err)
		}
	}
	return nil
}

// validateAffinity is ours because the API server's own checks are in k8s.io/kubernetes, which
// is not a library. apimachinery has only those of keys and label selectors, which this calls.
func validateAffinity(affinity *corev1.Affinity) error {
	if affinity == nil {
		return nil
	}
	err := under("nodeAffinity", validateNodeAffinity(affinity.NodeAffinity))
	// The two types have the same fields.
	apart := (*corev1.PodAffinity)(affinity.PodAntiAffinity)
	return cmp.Or(err, under("podAffinity", validatePodAffinity(affinity.PodAffinity)), under("podAntiAffinity", validatePodAffinity(apart)))
}

func validateWeight(weight int32) error {
	return require(weight >= 1 && weight <= 100, "weight", "from 1 to 100")
}

func validateNodeAffinity(affinity *corev1.NodeAffinity) error {
	if affinity == nil {
		return nil
	}
	var terms []corev1.NodeSelectorTerm
	var problems []error
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		terms = append(terms, required.NodeSelectorTerms...)
		problems = append(problems, require(len(terms) > 0, "nodeSelectorTerms", "one or more terms"))
	}
	for _, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, preferred.Preference)
		problems = append(problems, validateWeight(preferred.Weight))
	}
	for _, term := range terms {
		for _, expression := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			problems = append(problems, validateNodeRequirement(expression))
		}
	}
	return cmp.Or(problems...)
}

func validateNodeRequirement(r corev1.NodeSelectorRequirement) error {
	if !isQualifiedName(r.Key) {
		return errors.New("key must be a label's key")
	}
	switch r.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		return require(len(r.Values) > 0, "values", "one or more, with In and NotIn")
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		return require(len(r.Values) == 0, "values", "left out with Exists and DoesNotExist")
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		return require(len(r.Values) == 1, "values", "one number, with Gt and Lt")
	}
	return errors.New("operator must be In, NotIn, Exists, DoesNotExist, Gt or Lt")
}

func validatePodAffinity(affinity *corev1.PodAffinity) error {
	if affinity == nil {
		return nil
	}
	terms := slices.Clone(affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	var problems []error
	for _, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, preferred.PodAffinityTerm)
		problems = append(problems, validateWeight(preferred.Weight))
	}
	for _, term := range terms {
		problems = append(problems,
			require(isQualifiedName(term.TopologyKey), "topologyKey", "a node label such as kubernetes.io/hostname"),
			require(isSelector(term.LabelSelector), "labelSelector", "a valid label selector"),
			require(isSelector(term.NamespaceSelector), "namespaceSelector", "a valid label selector"))
	}
	return cmp.Or(problems...)
}

func isSelector(selector *metav1.LabelSelector) bool {
	_, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil
}

func (r Resources) validate() error {
	for _, name := range slices.Concat(sortedKeys(r.Requests), sortedKeys(r.Limits)) {
		if !slices.Contains([]string{"cpu", "memory", "ephemeral-storage"}, name) {
			return fmt.Errorf("resources has no %.60q: use cpu, memory or ephemeral-storage", name)
		}
		request := r.Requests[name]
		if limit, limited := r.Limits[name]; request.Sign() < 0 || (limited && request.Cmp(limit) > 0) {
			return fmt.Errorf("resources.requests.%s must be from 0 to its limit, %s", name, limit.String())
		}
	}
	return nil
}

// validateVariableNames keeps out what would make the environment disagree with
// the RBAC, and what Knative's webhook refuses.
func validateVariableNames(path string, names []string) error {
	for _, name := range names {
		if len(validation.IsEnvVarName(name)) > 0 {
			return fmt.Errorf("%s: %.60q cannot be a variable's name", path, name)
		}
		if IsReservedVariable(name) {
			return fmt.Errorf("%s: %s is set by lull or Knative: remove it", path, name)
		}
	}
	return nil
}

// IsReservedVariable reports whether lull or Knative sets a variable, or keeps it from an operator.
func IsReservedVariable(name string) bool {
	// Nothing reads LULL_SKIP, and the files of release 603d3f5 may set it.
	ours := strings.HasPrefix(name, "LULL_") && name != service.LogLevelVariable && name != "LULL_SKIP"
	return ours || strings.HasPrefix(name, "K_") || slices.Contains([]string{"PORT", "LISTEN_ADDRESS", "KUBECONFIG"}, name)
}

func (w Workload) validateSecretEnv() error {
	for _, name := range sortedKeys(w.SecretEnv) {
		if _, twice := w.Env[name]; twice {
			return fmt.Errorf("secretEnv.%s is in env too: keep one of them", name)
		}
		if secret := w.SecretEnv[name]; !isName(secret.Name) || !isDataKey(secret.Key) {
			return fmt.Errorf("secretEnv.%s must be {name: SECRET, key: KEY}", name)
		}
	}
	return nil
}

func (w Workload) validateCABundle() error {
	bundle := w.CABundle
	if bundle == nil {
		return nil
	}
	_, plain := w.Env[CABundleVariable]
	_, secret := w.SecretEnv[CABundleVariable]
	hasOneOrigin := (bundle.ConfigMap == "") != (bundle.Secret == "")
	return cmp.Or(
		require(hasOneOrigin && isName(bundle.ConfigMap+bundle.Secret), "caBundle", "{configMap: NAME} or {secret: NAME}"),
		require(bundle.Key == "" || isDataKey(bundle.Key), "caBundle.key", "a key such as ca.crt"),
		require(!plain && !secret, "caBundle", "left out when "+CABundleVariable+" is set, since it sets that variable"),
	)
}
