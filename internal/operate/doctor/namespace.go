package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/kube"
)

// namespace finds the references that a kustomize overlay with `namespace:`
// cannot rewrite, because they are inside text.
func (e *examination) namespace(ctx context.Context) error {
	objects, err := installed.Rendered(e.Installs())
	if err != nil {
		return err
	}
	// An account's user name, an account as namespace/name, a token's audience, and a function's address.
	const label = `([a-z0-9-]+)`
	mention := regexp.MustCompile(`system:serviceaccount:` + label + `:lull-|(?:^|,)` + label + `/lull-[a-z0-9-]*-oidc-|^lull\.dev/` + label + `/|` +
		`^http://[a-z0-9-]+\.` + label + `\.svc$`)
	cluster := bulk.NewLists[unstructured.Unstructured](e.Reader(), installed.OwnObjects())
	var unread error
	for _, object := range objects {
		rendered, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(referringParts, func(part string) bool { return rendered[part] != nil }) {
			continue
		}
		live, err := cluster.Get(ctx, kindOf(object), object.GetNamespace(), object.GetName())
		if !kube.IsMissingKind(err) {
			unread = cmp.Or(unread, err)
		}
		if live == nil {
			continue
		}
		others := e.otherNamespaces(rendered, live.Object, mention)
		for _, named := range slices.Sorted(maps.Keys(others)) {
			e.find(Problem, fmt.Sprintf("set namespace: %s in lull.yaml, not in an overlay, and apply the manifests again", e.Namespace),
				"%s refers to the namespace %s, in %s", manifests.RefOf(object), named, firstFew(others[named], shownItems))
		}
	}
	return unread
}

// referringParts are the parts of an object that may name lull's namespace.
var referringParts = []string{"spec", "subjects"}

// otherNamespaces gives the namespaces that a live object takes for lull's in error, each with the fields that do.
func (e *examination) otherNamespaces(rendered, live map[string]any, mention *regexp.Regexp) map[string][]string {
	others := map[string][]string{}
	for _, part := range referringParts {
		// An operator's Service and account are meant to be in its own namespace.
		meant := map[string]string{}
		eachText(part, rendered[part], func(path, text string) { meant[path] = text })
		eachText(part, live[part], func(path, text string) {
			// With no file, a function's variables are rendered from its live ones, so a match proves nothing.
			isMeant := text == meant[path] && variableAt(path) != service.NamespaceVariable
			if named := namespaceIn(path, text, mention); named != "" && named != e.Namespace && !isMeant {
				others[named] = append(others[named], cmp.Or(variableAt(path), path))
			}
		})
	}
	return others
}

// kindOf guesses the plural, which holds for every kind that lull renders.
func kindOf(object manifests.Object) kube.Kind {
	kind := object.GetObjectKind().GroupVersionKind()
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return kube.Kind{Group: kind.Group, Version: kind.Version, Name: kind.Kind, Plural: resource.Resource, Namespaced: object.GetNamespace() != ""}
}

// variableAt names the environment variable that a path leads into, or gives "".
func variableAt(path string) string {
	_, rest, _ := strings.Cut(path, ".env[name=")
	name, _, _ := strings.Cut(rest, "]")
	return name
}

// namespaceIn gives the namespace that a field takes for lull's own, if any.
func namespaceIn(path, text string, mention *regexp.Regexp) string {
	variable := variableAt(path)
	switch {
	case variable == service.NamespaceVariable && strings.HasSuffix(path, ".value"),
		strings.HasSuffix(path, ".ref.namespace"),
		strings.HasPrefix(path, "subjects[") && strings.HasSuffix(path, ".namespace"):
		return text
	case variable != "" && variable != service.AudienceVariable && variable != service.AccountsVariable:
		// A setting may name any account.
		return ""
	}
	match := mention.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	return cmp.Or(match[1:]...)
}

// eachText visits the strings under a value, in the order of their paths.
func eachText(path string, value any, visit func(path, text string)) {
	switch value := value.(type) {
	case string:
		visit(path, value)
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			eachText(fieldpath.Join(path, key), value[key], visit)
		}
	case []any:
		for i, item := range value {
			index := fmt.Sprint(i)
			if fields, ok := item.(map[string]any); ok && strings.HasSuffix(path, ".env") {
				index = fmt.Sprint("name=", fields["name"])
			}
			eachText(path+"["+index+"]", item, visit)
		}
	}
}
