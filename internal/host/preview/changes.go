package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/base/fielddiff"
	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/host/apicall"
	"lull.dev/lull/internal/host/replica"
	"lull.dev/lull/shared/kube"
)

// bookkeeping are the fields of metadata that the server keeps, and that say nothing of a change.
var bookkeeping = []string{"name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"}

// secrets learns every Secret that the operator could have seen, as it is and as it was.
func (s *session) secrets(ctx context.Context, given []objectfile.Object, written []replica.Difference) (*redact.Secrets, error) {
	secrets := &redact.Secrets{}
	learn := func(object *unstructured.Unstructured) {
		if object != nil && object.GetKind() == kube.Secrets.Name {
			secrets.LearnObject(object.Object)
		}
	}
	for _, object := range given {
		learn(object.Unstructured)
	}
	for _, d := range slices.Concat(s.applied, written) {
		learn(d.Before)
	}
	err := replica.EachCopied(ctx, s.Replica, corev1.SchemeGroupVersion.WithResource("secrets"), func(secret *map[string]any) {
		secrets.LearnObject(*secret)
	})
	return secrets, err
}

// changesOf leaves out the objects that end as they began.
func changesOf(differences []replica.Difference, secrets *redact.Secrets) (changes []kube.Change) {
	for _, d := range differences {
		object := cmp.Or(d.After, d.Before)
		ref := kube.Ref{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
		add := func(verb kube.Verb, before, after *unstructured.Unstructured) {
			change := kube.Change{Verb: verb, Object: ref, Held: true, Fields: fieldsBetween(before, after, secrets)}
			isOutsideStatus := func(field kube.Field) bool { return !strings.HasPrefix(field.Path, "status") }
			if verb == kube.Patch && !slices.ContainsFunc(change.Fields, isOutsideStatus) {
				change.Subresource = "status"
			}
			if verb != kube.Patch || len(change.Fields) > 0 {
				changes = append(changes, change)
			}
		}
		switch {
		case isElection(object):
		case d.Before == nil:
			add(kube.Create, nil, d.After)
		case isDeleted(d):
			add(kube.Delete, nil, nil)
			if d.After != nil && d.After.GetUID() != d.Before.GetUID() {
				add(kube.Create, nil, d.After)
			}
		default:
			add(kube.Patch, d.Before, d.After)
		}
	}
	return changes
}

// isDeleted includes an object that has been replaced, or that a finalizer or a kubelet still holds.
func isDeleted(d replica.Difference) bool {
	if d.Before == nil {
		return false
	}
	return d.After == nil || d.After.GetUID() != d.Before.GetUID() || (d.After.GetDeletionTimestamp() != nil && d.Before.GetDeletionTimestamp() == nil)
}

func isElection(object *unstructured.Unstructured) bool {
	return object.GetAnnotations()[replica.LeaderAnnotation] != ""
}

func fieldsBetween(before, after *unstructured.Unstructured, secrets *redact.Secrets) (fields []kube.Field) {
	for _, leaf := range fielddiff.Stored("", contentOf(before), contentOf(after)) {
		kind := cmp.Or(after, before).GetKind()
		from, to := secrets.Change(encode(leaf.From), encode(leaf.To))
		from, to = redact.JSONWithVariables(kind, leaf.Path, from), redact.JSONWithVariables(kind, leaf.Path, to)
		fields = append(fields, kube.Field{Path: secrets.Name(leaf.Path), From: from, To: to})
	}
	return fields
}

func contentOf(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	content := object.DeepCopy().Object
	delete(content, "apiVersion")
	delete(content, "kind")
	for _, field := range bookkeeping {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	for _, path := range [][]string{{"metadata", "annotations"}, {"metadata"}} {
		if rest, _, _ := unstructured.NestedMap(content, path...); len(rest) == 0 {
			unstructured.RemoveNestedField(content, path...)
		}
	}
	return content
}

func encode(value any) json.RawMessage {
	if value == nil {
		return nil
	}
	data, _ := json.Marshal(value) // It was decoded from JSON.
	return data
}

// splitEvents turns Kubernetes Events into notes.
func splitEvents(written []replica.Difference) (objects []replica.Difference, notes []string) {
	for _, d := range written {
		if d.After == nil || !apicall.IsEvent(d.Resource) {
			objects = append(objects, d)
			continue
		}
		text := func(fields ...string) string {
			value, _, _ := unstructured.NestedString(d.After.Object, fields...)
			return value
		}
		// The two groups name these fields differently.
		about := func(field string) string { return cmp.Or(text("involvedObject", field), text("regarding", field)) }
		note := fmt.Sprintf("%s Event on %s %s: %s: %s",
			text("type"), about("kind"), path.Join(about("namespace"), about("name")), text("reason"), cmp.Or(text("message"), text("note")))
		if text("reason") != "LeaderElection" && !slices.Contains(notes[:min(len(notes), maxNotes)], note) {
			notes = append(notes, note)
		}
	}
	return objects, notes
}
