package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/kube"
)

// namespace finds the references that a kustomize overlay with `namespace:`
// cannot rewrite, because they are inside text.
func (e *examination) namespace(ctx context.Context) error {
	objects, err := e.readObjects(ctx)
	if err != nil {
		return err
	}
	// An account's user name, an account as namespace/name, a token's audience, and a function's address.
	const label = `([a-z0-9-]+)`
	mention := regexp.MustCompile(`system:serviceaccount:` + label + `:lull-|(?:^|,)` + label + `/lull-[a-z0-9-]*-oidc-|^lull\.dev/` + label + `/|` +
		`^http://[a-z0-9-]+\.` + label + `\.svc$`)
	var unread error
	for _, o := range objects {
		if o.err != nil && !kube.IsMissingKind(o.err) {
			unread = cmp.Or(unread, o.err)
		}
		if o.live == nil {
			continue
		}
		others := map[string][]string{}
		for _, part := range []string{"spec", "subjects"} {
			// An operator's Service and account are meant to be in its own namespace.
			meant := map[string]string{}
			eachText(part, o.rendered.Object[part], func(path, text string) { meant[path] = text })
			eachText(part, o.live.Object[part], func(path, text string) {
				// With no file, a function's variables are rendered from those that it has.
				isMeant := text == meant[path] && variableAt(path) != service.NamespaceVariable
				if named := namespaceIn(path, text, mention); named != "" && named != e.Namespace && !isMeant {
					others[named] = append(others[named], cmp.Or(variableAt(path), path))
				}
			})
		}
		for _, named := range slices.Sorted(maps.Keys(others)) {
			e.find(Problem, fmt.Sprintf("set namespace: %s in lull.yaml, not in an overlay, and apply the manifests again", e.Namespace),
				"%s refers to the namespace %s, in %s", o.ref(), named, firstFew(others[named], shownItems))
		}
	}
	return unread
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
