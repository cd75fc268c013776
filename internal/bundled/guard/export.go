// Package guard is `lull guard`: it makes a WorkloadGuard from live workloads.
package guard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/kube"
)

// Selection is the live workloads to make a guard for, and the guard's name.
type Selection struct {
	name, namespace string
	workloads       []selected
}

type selected struct {
	kind kube.Kind
	name string
}

// Select reads arguments such as ds/NAME, in any of kubectl's spellings. An
// empty name stands for the first workload's.
func Select(name, namespace string, arguments []string) (Selection, error) {
	s := Selection{namespace: namespace}
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return s, fmt.Errorf("%q cannot be the name of a namespace", namespace)
	}
	for _, argument := range arguments {
		spelling, workload, _ := strings.Cut(argument, "/")
		kind, known := kindSpelt(spelling)
		if !known {
			return s, fmt.Errorf("%q is not daemonset/NAME or deployment/NAME", argument)
		}
		if len(validation.IsDNS1123Subdomain(workload)) > 0 {
			return s, fmt.Errorf("%q names no %s: write %s/NAME, with NAME in lower case", argument, kind.Name, spelling)
		}
		if !slices.Contains(s.workloads, selected{kind, workload}) {
			s.workloads = append(s.workloads, selected{kind, workload})
		}
	}
	if len(s.workloads) == 0 || len(s.workloads) > api.MaxWorkloads {
		return s, fmt.Errorf("a guard holds 1 to %d workloads, not %d", api.MaxWorkloads, len(s.workloads))
	}
	if s.name = cmp.Or(name, s.workloads[0].name); len(validation.IsDNS1123Subdomain(s.name)) > 0 {
		return s, fmt.Errorf("%q cannot be the name of a guard: use lower-case letters, digits, dots and dashes", s.name)
	}
	return s, nil
}

func kindSpelt(spelling string) (kube.Kind, bool) {
	resource, group, qualified := strings.Cut(strings.ToLower(spelling), ".")
	inApps := !qualified || group == "apps" || group == "v1.apps"
	switch resource {
	case "ds", "daemonset", "daemonsets":
		return kube.DaemonSets.Kind, inApps
	case "deploy", "deployment", "deployments":
		return kube.Deployments.Kind, inApps
	}
	return kube.Kind{}, false
}

// Draft is a guard that has not been applied.
type Draft struct {
	Guard *api.WorkloadGuard
	// Secrets name the fields of its manifests that seem to hold a secret.
	Secrets []string
	// Warnings say where guarding a workload may surprise.
	Warnings []string
}

// Draft reads the workloads and declares them as they are now.
func (s Selection) Draft(ctx context.Context, client *kube.Client) (Draft, error) {
	draft := Draft{Guard: &api.WorkloadGuard{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.Resource.APIVersion(), Kind: api.Resource.Name},
		ObjectMeta: metav1.ObjectMeta{Name: s.name},
	}}
	for _, workload := range s.workloads {
		ref := workload.kind.Ref(s.namespace, workload.name)
		live, err := kube.Resource[unstructured.Unstructured]{Kind: workload.kind}.Get(ctx, client, ref.Namespace, ref.Name)
		if err != nil {
			return Draft{}, err
		}
		if live == nil {
			return Draft{}, fmt.Errorf("%s does not exist: check its name and -n", ref)
		}
		if err := draft.add(ref, live); err != nil {
			return Draft{}, fmt.Errorf("%s: %w", ref, err)
		}
	}
	return draft, nil
}

func (d *Draft) add(ref kube.Ref, live *unstructured.Unstructured) error {
	warn := func(text string) { d.Warnings = append(d.Warnings, ref.String()+" "+text) }
	if live.GetDeletionTimestamp() != nil {
		warn("is being deleted, and this guard would bring it back")
	}
	for _, owner := range live.GetOwnerReferences() {
		warn(fmt.Sprintf("belongs to %s %s, and would be recreated with no owner", owner.Kind, owner.Name))
	}
	if replicas, stated, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); stated && replicas == 0 {
		warn("has no replicas: set allowEmpty on its entry, or it will be reported as hung")
	}
	clean(live)
	for _, path := range secretsIn("", live.Object) {
		d.Secrets = append(d.Secrets, ref.String()+" "+path)
	}
	raw, err := live.MarshalJSON()
	d.Guard.Spec.Workloads = append(d.Guard.Spec.Workloads, api.Workload{Manifest: runtime.RawExtension{Raw: raw}})
	return err
}

// clean removes what the server, the workload's controller and kubectl added.
// The pod template keeps its defaults and annotations: any change there would
// replace the pods that a recreated workload adopts.
func clean(live *unstructured.Unstructured) {
	annotations := live.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	delete(annotations, appsv1.DeprecatedTemplateGeneration)
	delete(annotations, "deployment.kubernetes.io/revision")
	live.SetAnnotations(annotations)
	api.Strip(live)
	// Servers before 1.34 write a null here.
	unstructured.RemoveNestedField(live.Object, "spec", "template", "metadata", "creationTimestamp")
}
