package function

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/shared/kube"
)

// Owns watches the children that [kube.Resource.Ensure] makes for owners of a
// kind. Any change to a child, and its deletion, gives the owner's key. To sleep
// through changes of status, say, set the result's Fields. For children that are
// made in another way, use [Watch.OwnedBy].
//
// A deleted child asks for a sweep if its event names no owner: one outside its
// owner's namespace, or with stock sources a Secret.
func Owns(child, owner kube.Kind) Watch {
	label := ownership.KindValue(owner.String())
	return Watch{
		Kind: child, Selector: ownership.KindLabel + "=" + label,
		On: []Action{Add, Update, Delete}, Fields: []string{AnyChange}, Metadata: true,
		Keys: func(ctx context.Context, pass *Pass, subject Subject) ([]string, error) {
			keys := ownerKeys(owner, subject.Namespace, subject.Owners)
			isAnothers := subject.Labels != nil && subject.Labels[ownership.KindLabel] != label
			if len(keys) > 0 || isAnothers {
				return keys, nil
			}
			return liveOwnerKeys(ctx, pass, child, owner, subject)
		},
	}
}

// keysOfOwners is the default of [Watch.Keys] for [Watch.OwnedBy].
func (w Watch) keysOfOwners(ctx context.Context, pass *Pass, subject Subject) ([]string, error) {
	if subject.Labels != nil {
		return ownerKeys(w.OwnedBy, subject.Namespace, subject.Owners), nil
	}
	return liveOwnerKeys(ctx, pass, w.Kind, w.OwnedBy, subject)
}

func liveOwnerKeys(ctx context.Context, pass *Pass, child, owner kube.Kind, subject Subject) ([]string, error) {
	live, err := metadataOf(child).Get(ctx, pass.Kube, subject.Namespace, subject.Name)
	if err != nil {
		return nil, err
	}
	if live == nil {
		return []string{AllKeys}, nil
	}
	keys := ownerKeys(owner, live.Namespace, live.OwnerReferences)
	key, marked := ownership.OwnerKey(owner.String(), live.Annotations[ownership.OwnerAnnotation])
	if marked && isKey(owner, key) {
		keys = append(keys, key)
	}
	return keys, nil
}

func ownerKeys(owner kube.Kind, namespace string, references []metav1.OwnerReference) []string {
	var keys []string
	for _, reference := range references {
		kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
		key := reference.Name
		if owner.Namespaced {
			key = namespace + "/" + key
		}
		if kind.Group == owner.Group && kind.Kind == owner.Name && isKey(owner, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// isKey reports whether key can name an object of kind. The server checks
// neither an annotation nor the name in an owner reference.
func isKey(kind kube.Kind, key string) bool {
	_, _, ok := splitKey(kind, key)
	return ok
}
