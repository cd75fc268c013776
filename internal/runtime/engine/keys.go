package engine

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// dueKeys stands for the keys whose timers are due. No object has this name.
const dueKeys = "/timers"

// Keys gives a hint's keys, sorted and without repeats.
func (e *Engine) Keys(ctx context.Context, hint sources.Hint) ([]string, error) {
	if hint.Sweep || hint.Timer {
		return []string{function.AllKeys}, nil
	}
	pass := &function.Pass{Kube: e.runtime.Cluster.NewClient(kube.Plan), Log: e.runtime.Log, Clock: e.runtime.Clock}
	pass.Log = pass.Kube.Secrets().Logger(pass.Log)
	var keys []string
	for _, single := range hint.Split() {
		mapped, err := e.keysOfObject(ctx, pass, single)
		if err != nil {
			return nil, err
		}
		keys = append(keys, mapped...)
	}
	// A sweep does not reach the key of an object that is gone, as any of a merged event's may be.
	if slices.Contains(keys, function.AllKeys) && hint.Action != function.Delete && len(hint.Merged) == 0 {
		return []string{function.AllKeys}, nil
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

func (e *Engine) keysOfObject(ctx context.Context, pass *function.Pass, hint sources.Hint) ([]string, error) {
	var keys []string
	for _, watch := range e.Spec.Watches {
		if !hint.Concerns(watch.Kind) {
			continue
		}
		subject, err := SubjectOf(hint, watch)
		if err != nil {
			return nil, err
		}
		if !InScope(watch, subject.Namespace, subject.Name) {
			continue
		}
		if watch.Keys == nil {
			keys = append(keys, path.Join(subject.Namespace, subject.Name))
			continue
		}
		for _, state := range statesOf(subject, hint, watch) {
			err = failure.Recover(func() error {
				mapped, err := watch.Keys(ctx, pass, state)
				keys = append(keys, mapped...)
				return err
			})
			if err != nil {
				return nil, fmt.Errorf("find the keys of %s: %w", hint.Object, pass.Kube.Secrets().Error(err))
			}
		}
	}
	return keys, nil
}

// InScope reports whether an object of a watch's kind is within its Namespaces and Names.
func InScope(watch function.Watch, namespace, name string) bool {
	return (len(watch.Namespaces) == 0 || slices.Contains(watch.Namespaces, namespace)) &&
		(len(watch.Names) == 0 || slices.Contains(watch.Names, name))
}

// statesOf gives the subject with its labels and owners, if the watch asks for
// them, and then with the former ones: a former owner has lost a child.
func statesOf(subject function.Subject, hint sources.Hint, watch function.Watch) []function.Subject {
	if hint.Metadata == nil || (!watch.Metadata && watch.OwnedBy.Name == "") {
		return []function.Subject{subject}
	}
	var states []function.Subject
	for _, metadata := range []*sources.Metadata{hint.Metadata, hint.Previous} {
		if metadata != nil {
			subject.Labels, subject.Owners = map[string]string{}, metadata.Owners
			maps.Copy(subject.Labels, metadata.Labels)
			states = append(states, subject)
		}
	}
	return states
}

// SubjectOf takes from a hint what a watch may see. It refuses, for good, any
// name that no object can have, so that none reaches a URL or a selector.
func SubjectOf(hint sources.Hint, watch function.Watch) (function.Subject, error) {
	object := watch.Kind.Ref(hint.Object.Namespace, hint.Object.Name)
	subject := function.Subject{Namespace: object.Namespace, Name: object.Name, Fields: fieldpath.Texts(hint.Body, watch.KeyFields)}
	impossible := func(what, value string) error {
		return function.Permanent(fmt.Errorf("%.80q cannot be the %s of a %s", value, what, object.Kind))
	}
	if !isName(watch.Kind, object.Name) {
		return subject, impossible("name", object.Name)
	}
	if watch.Kind.Namespaced && object.Namespace == "" {
		return subject, function.Permanent(fmt.Errorf("the event gives no namespace for %s", object))
	}
	if watch.Kind.Namespaced && len(validation.IsDNS1123Label(object.Namespace)) > 0 {
		return subject, impossible("namespace", object.Namespace)
	}
	for field, value := range subject.Fields {
		if !isReference(field, value) {
			return subject, impossible(field, value)
		}
	}
	return subject, nil
}

// isReference reports whether a key field can hold value. The kind that it names
// is seldom known, so only the usual letters pass.
func isReference(field, value string) bool {
	isWord := func(word string) bool { return len(validation.IsDNS1123Subdomain(word)) == 0 }
	switch {
	case strings.HasPrefix(field, "metadata.labels"):
		return len(validation.IsValidLabelValue(value)) == 0
	case strings.HasSuffix(field, ".apiVersion"):
		group, version, hasGroup := strings.Cut(value, "/")
		return isWord(group) && (!hasGroup || isWord(version))
	case strings.HasSuffix(field, ".nodeName"), strings.HasSuffix(strings.ToLower(field), "namespace"):
		return isWord(strings.ReplaceAll(value, ":", "a"))
	}
	return isWord(strings.NewReplacer(":", "a", "_", "a", "@", "a").Replace(strings.ToLower(value)))
}

// isName is strict for the built-in kinds that are, and for custom kinds, which
// all are. Others allow names such as system:node and 2001:db8::1.
func isName(kind kube.Kind, name string) bool {
	strict := kind.Custom || (kind.Group == "" && kind.Name != kube.Events.Name) || kind.Group == "apps" || kind.Group == "batch"
	if strict {
		return len(validation.IsDNS1123Subdomain(name)) == 0
	}
	return isPathName(name)
}

// isPathName reports whether an object of some kind can have this name.
func isPathName(name string) bool {
	const maxBytes = 1024
	return name != "" && name != function.AllKeys && len(name) <= maxBytes && len(content.IsPathSegmentName(name)) == 0
}
