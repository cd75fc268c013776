package operators

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/base/fielddiff"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

// contents are the objects of a namespace, by kind and name.
type contents map[string]map[string]any

// contents has every kind but Events and Leases, so that it shows a write that nobody expected.
func (c *cluster) contents(ctx context.Context, namespace string) (contents, error) {
	server, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	groups, err := server.ServerPreferredNamespacedResources()
	if err != nil {
		return nil, err
	}
	found := contents{}
	for _, group := range groups {
		for _, resource := range group.APIResources {
			if !slices.Contains(resource.Verbs, "list") || resource.Kind == "Event" || resource.Kind == "Lease" {
				continue
			}
			var list unstructured.UnstructuredList
			list.SetGroupVersionKind(schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind+"List"))
			if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil {
				return nil, err
			}
			for _, object := range list.Items {
				found.add(&object)
			}
		}
	}
	return found, nil
}

// add leaves out the object's identity, and the server's bookkeeping.
func (c contents) add(object *unstructured.Unstructured) {
	fields := object.DeepCopy().Object
	delete(fields, "apiVersion")
	delete(fields, "kind")
	for _, name := range []string{"name", "namespace", "uid", "creationTimestamp", "generation", "resourceVersion", "managedFields"} {
		unstructured.RemoveNestedField(fields, "metadata", name)
	}
	if len(fields["metadata"].(map[string]any)) == 0 {
		delete(fields, "metadata")
	}
	c[object.GetKind()+"/"+object.GetName()] = fields
}

func (c contents) with(objects []*unstructured.Unstructured) contents {
	changed := maps.Clone(c)
	for _, object := range objects {
		changed.add(object)
	}
	return changed
}

// effects has the old and the new value for each field's path, under each write, such as "patch Job/a".
type effects map[string]map[string]string

var generated = regexp.MustCompile(timePattern.String() + "|" + uidPattern.String())

// add hides UIDs and times, and the number of a revision: with a stale cache, LeaderWorkerSet stores one twice.
func (e effects) add(verb kube.Verb, name string, leaves []fielddiff.Leaf) {
	fields := map[string]string{}
	for _, leaf := range leaves {
		values, _ := json.Marshal([]any{leaf.From, leaf.To}) // Both were decoded from JSON.
		fields[generated.ReplaceAllString(leaf.Path, "…")] = generated.ReplaceAllString(string(values), "…")
	}
	if revisionNumber.MatchString(name) {
		delete(fields, "revision")
	}
	e[string(verb)+" "+stableName(name)] = fields
}

func effectsBetween(before, after contents) effects {
	made := effects{}
	for name := range before {
		if after[name] == nil {
			made.add(kube.Delete, name, nil)
		}
	}
	for name, object := range after {
		leaves := fielddiff.Stored("", before[name], object)
		if before[name] == nil {
			made.add(kube.Create, name, leaves)
		} else if len(leaves) > 0 {
			made.add(kube.Patch, name, leaves)
		}
	}
	return made
}

func plannedEffects(changes []kube.Change) effects {
	planned := effects{}
	for _, change := range changes {
		var leaves []fielddiff.Leaf
		for _, field := range change.Fields {
			leaves = append(leaves, fielddiff.Leaf{Path: field.Path, From: field.From, To: field.To})
		}
		planned.add(change.Verb, change.Object.Kind+"/"+change.Object.Name, leaves)
	}
	return planned
}

func operatorsChanges(planned report.Report) (changes []kube.Change) {
	for _, change := range planned.Changes {
		changes = append(changes, change.Change)
	}
	return changes
}
