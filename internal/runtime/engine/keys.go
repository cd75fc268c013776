package engine

import (
	"context"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// keysFor gives a hint's keys, sorted and without repeats.
func (e *Engine) keysFor(ctx context.Context, hint sources.Hint) ([]string, error) {
	if hint.Sweep {
		return []string{function.AllKeys}, nil
	}
	pass := &function.Pass{Kube: e.runtime.Cluster.NewClient(kube.Always(kube.Plan)), Log: e.runtime.Log, Clock: e.runtime.Clock}
	var keys []string
	for _, watch := range e.Spec.Watches {
		if !hint.Concerns(watch.Kind) {
			continue
		}
		subject, err := SubjectOf(hint, watch)
		if err != nil {
			return nil, err
		}
		if !watch.Covers(subject.Namespace, subject.Name) {
			continue
		}
		if watch.Keys == nil {
			keys = append(keys, path.Join(subject.Namespace, subject.Name))
			continue
		}
		err = function.Recover(func() error {
			mapped, err := watch.Keys(ctx, pass, subject)
			keys = append(keys, mapped...)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("find the keys of %s: %w", hint.Object, err)
		}
	}
	if slices.Contains(keys, function.AllKeys) {
		return []string{function.AllKeys}, nil
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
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
	if watch.Kind.Namespaced && len(validation.IsDNS1123Label(object.Namespace)) > 0 {
		return subject, impossible("namespace", object.Namespace)
	}
	for field, value := range subject.Fields {
		if len(validation.IsDNS1123Subdomain(value)) > 0 {
			return subject, impossible(field, value)
		}
	}
	return subject, nil
}

func isName(kind kube.Kind, name string) bool {
	// These groups allow names such as system:node.
	if kind.Group == "rbac.authorization.k8s.io" || kind.Group == "certificates.k8s.io" {
		return len(content.IsPathSegmentName(name)) == 0 && name != function.AllKeys
	}
	return len(validation.IsDNS1123Subdomain(name)) == 0
}
