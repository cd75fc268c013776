package doctor

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"lull.dev/lull/internal/base/fieldpath"
)

// tree is a JSON object of any kind.
type tree = map[string]any

// undefaulted are the fields that lull.yaml can set or leave out, and that no
// server fills in. Any other field that only the cluster has is taken for a default.
var undefaulted = []string{
	"env", "envFrom", "volumes", "volumeMounts", "imagePullSecrets", "nodeSelector", "tolerations", "affinity", "priorityClassName",
	"hostNetwork", "requests", "limits", "labels", "annotations", "audience", "selector", "namespaceSelector", "resourceNames", "rules",
}

// toolKeys are parts of the labels and annotations that are put on our objects
// by what applies or runs them.
var toolKeys = []string{
	"kubectl.kubernetes.io/", "config.kubernetes.io/", "config.k8s.io/", "applyset.kubernetes.io/",
	"app.kubernetes.io/instance", "app.kubernetes.io/managed-by",
	"knative.dev/", "argoproj.io/", "fluxcd.io/", "helm.sh/", "openshift.io/", "lull.dev/",
}

// differences lists the paths at which the cluster's object is not the rendered one.
func differences(rendered, live tree) []string {
	switch rendered["kind"] {
	case "Namespace":
		return nil
	case "ConfigMap":
		rendered, live = withJSONData(rendered), withJSONData(live)
	case "ServiceAccount":
		// OpenShift adds pull secrets, and we render none here.
		rendered, live = tree{"metadata": rendered["metadata"]}, tree{"metadata": live["metadata"]}
	}
	live = maps.Clone(live)
	delete(live, "status")
	return diff("", rendered, live, false)
}

// withJSONData opens the JSON that a ConfigMap holds as text.
func withJSONData(configMap tree) tree {
	data, _ := configMap["data"].(tree)
	opened := maps.Clone(data)
	for key, value := range data {
		text, _ := value.(string)
		var parsed tree
		if json.Unmarshal([]byte(text), &parsed) == nil {
			opened[key] = parsed
		}
	}
	return tree{"metadata": configMap["metadata"], "data": opened}
}

// diff counts a field that only live has if exact is set, or if it is undefaulted.
func diff(path string, rendered, live any, exact bool) []string {
	renderedTree, isTree := rendered.(tree)
	liveTree, wasTree := live.(tree)
	if (isTree || rendered == nil) && (wasTree || live == nil) {
		return diffTrees(path, renderedTree, liveTree, exact)
	}
	renderedItems, isList := rendered.([]any)
	liveItems, wasList := live.([]any)
	switch {
	case rendered == nil && !exact:
		return nil
	case (isList || rendered == nil) && (wasList || live == nil):
		return diffLists(path, renderedItems, liveItems)
	case sameValue(path, rendered, live):
		return nil
	}
	return []string{path}
}

func diffTrees(path string, rendered, live tree, exact bool) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(rendered)), maps.Keys(live))
	slices.Sort(keys)
	var paths []string
	for _, key := range slices.Compact(keys) {
		isTools := slices.ContainsFunc(toolKeys, func(part string) bool { return strings.Contains(key, part) })
		if rendered[key] != nil || !isTools {
			paths = append(paths, diff(fieldpath.Join(path, key), rendered[key], live[key], exact || slices.Contains(undefaulted, key))...)
		}
	}
	return paths
}

func diffLists(path string, rendered, live []any) []string {
	var paths []string
	if strings.HasSuffix(path, ".env") {
		renderedByName, liveByName := byName(rendered), byName(live)
		names := slices.AppendSeq(slices.Collect(maps.Keys(renderedByName)), maps.Keys(liveByName))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			paths = append(paths, diff(fmt.Sprintf("%s[name=%s]", path, name), renderedByName[name], liveByName[name], true)...)
		}
		return paths
	}
	if len(rendered) != len(live) {
		return []string{path}
	}
	for i := range rendered {
		paths = append(paths, diff(fmt.Sprintf("%s[%d]", path, i), rendered[i], live[i], false)...)
	}
	return paths
}

func byName(items []any) tree {
	index := tree{}
	for _, item := range items {
		fields, _ := item.(tree)
		name, _ := fields["name"].(string)
		index[name] = item
	}
	return index
}

// sameValue allows for a server that drops a zero, or respells a quantity.
func sameValue(path string, rendered, live any) bool {
	isZero := func(value any) bool { return value == nil || reflect.ValueOf(value).IsZero() }
	if reflect.DeepEqual(rendered, live) || isZero(rendered) && isZero(live) {
		return true
	}
	a, errA := resource.ParseQuantity(fmt.Sprint(rendered))
	b, errB := resource.ParseQuantity(fmt.Sprint(live))
	return strings.Contains(path, ".resources.") && errA == nil && errB == nil && a.Cmp(b) == 0
}
