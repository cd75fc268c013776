package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// Request is an event as a person describes it.
type Request struct {
	// Kind is "sweep", or a watched kind as kubectl spells it.
	Kind, Namespace, Name string
	Action                string
	// Function is the addressee, or empty for all.
	Function string
	// Fields are key fields, such as spec.nodeName.
	Fields map[string]string
}

// IsSweep is false for a request about an object.
func (r Request) IsSweep() bool {
	return slices.Contains([]string{"sweep", "ping"}, strings.ToLower(r.Kind))
}

// Compose checks a request against what the functions watch, with the settings
// in environment.
func Compose(request Request, known []*function.Function, environment map[string]string) (sources.Hint, error) {
	if request.IsSweep() {
		if request.Name != "" {
			return sources.Hint{}, fmt.Errorf("a sweep is about no object: leave out %.60q, or pass it to --function", request.Name)
		}
		return sources.Hint{Sweep: true, Function: request.Function}, nil
	}
	nobody, advice := "no function watches", "; for another program's function, pass --function"
	if request.Function != "" {
		nobody, advice = request.Function+" does not watch", ""
		known = named(known, request.Function)
	}
	kinds := watchedKinds(known, environment)
	index := slices.IndexFunc(kinds, func(kind kube.Kind) bool { return spells(request.Kind, kind) })
	action := function.Action(strings.ToLower(request.Action))
	switch {
	case index < 0:
		var names []string
		for _, kind := range kinds {
			names = append(names, strings.ToLower(kind.Name))
		}
		return sources.Hint{}, fmt.Errorf("%s %.60q: choose from %s, or sweep%s", nobody, request.Kind, strings.Join(names, ", "), advice)
	case action != function.Add && action != function.Update && action != function.Delete:
		return sources.Hint{}, fmt.Errorf("--action is %.60q: use add, update or delete", request.Action)
	case request.Name == "":
		return sources.Hint{}, fmt.Errorf("name the %s", kinds[index].Name)
	}
	hint := sources.Hint{Function: request.Function, Action: action, Object: kinds[index].Ref(cmp.Or(request.Namespace, "default"), request.Name)}
	watch := function.Watch{Kind: kinds[index]}
	for path := range request.Fields {
		if _, err := fieldpath.Parse(path); err != nil {
			return hint, fmt.Errorf("--field: %w", err)
		}
		watch.KeyFields = append(watch.KeyFields, path)
		hint.Body = fieldpath.Object(request.Fields)
	}
	_, err := engine.SubjectOf(hint, watch)
	return hint, err
}

func named(known []*function.Function, name string) []*function.Function {
	return slices.DeleteFunc(slices.Clone(known), func(fn *function.Function) bool { return fn.Name != name })
}

// watchedKinds lists what functions watch by default, or with the settings in environment.
func watchedKinds(known []*function.Function, environment map[string]string) []kube.Kind {
	var kinds []kube.Kind
	for _, fn := range known {
		// Missing settings do not hide a watch, and wrong ones add none.
		usual, _ := fn.Configure(nil)
		configured, _ := fn.Configure(environment)
		for _, watch := range slices.Concat(usual.Watches, configured.Watches) {
			if !slices.Contains(kinds, watch.Kind) {
				kinds = append(kinds, watch.Kind)
			}
		}
	}
	return kinds
}

func spells(word string, kind kube.Kind) bool {
	short := map[string]string{
		"cj": "cronjobs", "cm": "configmaps", "deploy": "deployments", "ds": "daemonsets", "ing": "ingresses", "no": "nodes",
		"ns": "namespaces", "po": "pods", "pvc": "persistentvolumeclaims", "sa": "serviceaccounts", "sts": "statefulsets", "svc": "services",
	}
	word = strings.TrimSuffix(strings.ToLower(word), "."+kind.Group)
	return word == strings.ToLower(kind.Name) || cmp.Or(short[word], word) == kind.Plural
}
