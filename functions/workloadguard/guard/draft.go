package guard

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/functions/workloadguard/internal/workload"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/shared/kube"
)

// Source is what a guard is drafted from: a [Selection] or a [Refresh].
type Source interface {
	Draft(ctx context.Context, client *kube.Client) (Draft, error)
}

// Draft is a guard that has not been applied.
type Draft struct {
	Guard *api.WorkloadGuard
	// Secrets name the fields of its manifests that seem to hold a secret.
	Secrets []string
	// Warnings say where guarding a workload may surprise.
	Warnings []string
}

// Export drafts a guard that may be printed. Anyone who can read a guard can read
// its manifests, so one that seems to hold a secret is an error unless allowSecrets.
func Export(ctx context.Context, client *kube.Client, source Source, allowSecrets bool) (Draft, error) {
	draft, err := source.Draft(ctx, client)
	if err != nil {
		return Draft{}, err
	}
	if len(draft.Secrets) > 0 && !allowSecrets {
		return Draft{}, fmt.Errorf("a guard would expose what may be secret: move it to a Secret, or pass --allow-secrets: %s",
			strings.Join(draft.Secrets, ", "))
	}
	for _, field := range draft.Secrets {
		draft.Warnings = append(draft.Warnings, field+" may be secret, and is in the guard")
	}
	return draft, nil
}

func newDraft(name string) Draft {
	return Draft{Guard: &api.WorkloadGuard{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.Resource.APIVersion(), Kind: api.Resource.Name},
		ObjectMeta: metav1.ObjectMeta{Name: name},
	}}
}

func readWorkload(ctx context.Context, client *kube.Client, kind kube.Kind, ref kube.Ref) (*unstructured.Unstructured, error) {
	return kube.Resource[unstructured.Unstructured]{Kind: kind}.Get(ctx, client, ref.Namespace, ref.Name)
}

// Draft reads the workloads and declares them as they are now.
func (s Selection) Draft(ctx context.Context, client *kube.Client) (Draft, error) {
	draft := newDraft(s.name)
	for _, chosen := range s.workloads {
		ref := chosen.kind.Ref(s.namespace, chosen.name)
		live, err := readWorkload(ctx, client, chosen.kind, ref)
		if err != nil {
			return Draft{}, err
		}
		if live == nil {
			return Draft{}, fmt.Errorf("%s does not exist: check its name and -n", ref)
		}
		if wantsNoPods(live) {
			draft.warn(ref, "has no replicas, so its entry has allowEmpty")
		}
		if err := draft.addLive(ref, api.Workload{AllowEmpty: wantsNoPods(live)}, live); err != nil {
			return Draft{}, err
		}
	}
	return draft, nil
}

// Refresh is the name of a stored guard whose manifests are to be brought up to date.
type Refresh string

// CheckName refuses a name that no guard can have.
func CheckName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q cannot be the name of a guard: use lower-case letters, digits, dots and dashes", name)
	}
	return nil
}

// Draft replaces each manifest by the workload as it is now, and keeps all else
// that the guard's author set.
func (r Refresh) Draft(ctx context.Context, client *kube.Client) (Draft, error) {
	stored, err := api.Resource.Get(ctx, client, "", string(r))
	if err != nil {
		return Draft{}, err
	}
	if stored == nil {
		return Draft{}, fmt.Errorf("there is no WorkloadGuard %s: see kubectl get workloadguards", r)
	}
	delete(stored.Annotations, corev1.LastAppliedConfigAnnotation)
	draft := newDraft(stored.Name)
	draft.Guard.Labels, draft.Guard.Annotations = stored.Labels, stored.Annotations
	draft.Guard.Spec = stored.Spec
	draft.Guard.Spec.Workloads = nil
	for _, entry := range stored.Spec.Workloads {
		if err := draft.refresh(ctx, client, entry); err != nil {
			return Draft{}, err
		}
	}
	return draft, nil
}

// refresh never drops an entry: for a workload that is gone, it is the only copy.
func (d *Draft) refresh(ctx context.Context, client *kube.Client, entry api.Workload) error {
	ref := workload.Ref(entry)
	manifest, err := workload.Decode(entry)
	if err != nil {
		d.warn(ref, "is kept as it was: "+err.Error())
		return d.add(ref, entry)
	}
	if len(validation.IsDNS1123Label(ref.Namespace)) > 0 {
		d.warn(ref, "is kept as it was: metadata.namespace is missing or not a valid name")
		return d.add(ref, entry)
	}
	live, err := readWorkload(ctx, client, manifest.Kind, ref)
	if err != nil {
		return err
	}
	if live == nil {
		d.warn(ref, "does not exist, so its manifest is kept as it was")
		return d.add(ref, entry)
	}
	if wantsNoPods(live) && !entry.AllowEmpty {
		d.warn(ref, "has no replicas, which is reported as hung unless its entry has allowEmpty")
	}
	// Its author has left them to an autoscaler.
	if _, stated, _ := unstructured.NestedFieldNoCopy(manifest.Object.Object, "spec", "replicas"); !stated {
		unstructured.RemoveNestedField(live.Object, "spec", "replicas")
	}
	return d.addLive(ref, entry, live)
}

func wantsNoPods(live *unstructured.Unstructured) bool {
	replicas, stated, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	return stated && replicas == 0
}

func (d *Draft) warn(ref kube.Ref, text string) {
	d.Warnings = append(d.Warnings, redact.Line(ref.String()+" "+text))
}

// addLive adds entry, with live as its manifest.
func (d *Draft) addLive(ref kube.Ref, entry api.Workload, live *unstructured.Unstructured) error {
	if live.GetDeletionTimestamp() != nil {
		d.warn(ref, "is being deleted, and this guard would bring it back")
	}
	for _, owner := range live.GetOwnerReferences() {
		d.warn(ref, fmt.Sprintf("belongs to %s %s, and would be recreated with no owner", owner.Kind, owner.Name))
	}
	clean(live)
	raw, err := live.MarshalJSON()
	if err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	entry.Manifest.Raw = raw
	return d.add(ref, entry)
}

func (d *Draft) add(ref kube.Ref, entry api.Workload) error {
	var manifest map[string]any
	if err := utiljson.Unmarshal(entry.Manifest.Raw, &manifest); err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	for _, path := range secretsIn("", manifest) {
		d.Secrets = append(d.Secrets, redact.Line(ref.String()+" "+path))
	}
	d.Guard.Spec.Workloads = append(d.Guard.Spec.Workloads, entry)
	return nil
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
	workload.Strip(live)
	// Servers before 1.34 write a null here.
	unstructured.RemoveNestedField(live.Object, "spec", "template", "metadata", "creationTimestamp")
}
