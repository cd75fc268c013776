package adapter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/internal/adapter/livecache"
	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// watches declare any change of each watched kind, the program's own included,
// within the scopes of cache.Options.
func (p *program) watches(kindOf func(*livecache.Informer) (kube.Kind, error)) ([]function.Watch, error) {
	var watches []function.Watch
	for _, informer := range p.watched {
		kind, err := kindOf(informer)
		if meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("the cluster does not serve %s (%s): install its CRD", informer.GVK.GroupKind(), informer.GVK.Version)
		}
		if err != nil {
			return nil, fmt.Errorf("ask the cluster about %s: %w", informer.GVK.GroupKind(), err)
		}
		// A program may watch one kind in several forms.
		if !slices.ContainsFunc(watches, func(watch function.Watch) bool { return watch.Kind == kind }) {
			watches = append(watches, watchesOf(kind, informer.Scopes(kind.Namespaced))...)
		}
	}
	// Sources start in any order, and the same program should give the same text.
	slices.SortStableFunc(watches, func(a, b function.Watch) int {
		return cmp.Or(strings.Compare(a.Kind.String(), b.Kind.String()), strings.Compare(a.Kind.Version, b.Kind.Version))
	})
	return watches, nil
}

// watchesOf has one watch for all the namespaces that share their selectors.
func watchesOf(kind kube.Kind, scopes []livecache.Scope) []function.Watch {
	var watches []function.Watch
	for _, scope := range scopes {
		watch := function.Watch{
			Kind: kind, Selector: scope.Labels.String(), FieldSelector: scope.Fields.String(), Metadata: true,
			On: []function.Action{function.Add, function.Update, function.Delete}, Fields: []string{function.AnyChange},
		}
		if scope.Namespace == "" {
			watches = append(watches, watch)
			continue
		}
		alike := slices.IndexFunc(watches, func(other function.Watch) bool {
			return other.Namespaces != nil && other.Selector == watch.Selector && other.FieldSelector == watch.FieldSelector
		})
		if alike < 0 {
			alike, watches = len(watches), append(watches, watch)
		}
		watches[alike].Namespaces = append(watches[alike].Namespaces, scope.Namespace)
	}
	return watches
}

// describe asks the cluster where each kind is kept. It guesses if the cluster
// cannot say, since a declaration is often made before anything is installed.
func (m *sleepingManager) describe() error {
	var unreachable error
	watches, err := m.program.watches(func(informer *livecache.Informer) (kube.Kind, error) {
		err := unreachable
		if err == nil {
			var kind kube.Kind
			kind, err = informer.Kind()
			if err == nil {
				return kind, nil
			}
		}
		if !meta.IsNoMatchError(err) {
			unreachable = err
		}
		guess := guessKind(informer)
		if guess.Custom {
			const warning = "warning: taking %s to be %s, in namespaces, since the cluster did not say: %v"
			m.process.printLines(fmt.Sprintf(warning, guess.Name, guess, err))
		}
		return guess, nil
	})
	if err != nil {
		return err
	}
	text, err := declaration.Description{Name: m.settings.Functions, Summary: m.program.summary(), Watches: watches}.Encode()
	if err != nil {
		return err
	}
	if err := m.setup.lateRefusal(); err != nil {
		return err
	}
	_, err = m.process.Stdout.Write(text)
	return err
}

func guessKind(informer *livecache.Informer) kube.Kind {
	gvk := informer.GVK
	plural, _ := meta.UnsafeGuessKindToResource(gvk)
	custom := apicall.IsCustom(gvk.Group)
	return kube.Kind{
		Group: gvk.Group, Version: gvk.Version, Name: gvk.Kind, Plural: plural.Resource,
		Namespaced: custom || !slices.Contains(clusterScoped, gvk.Kind), Custom: custom,
	}
}

// clusterScoped are the built-in kinds that are in no namespace.
var clusterScoped = strings.Fields(`APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding
	CustomResourceDefinition DeviceClass FlowSchema IPAddress IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
	MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass
	ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
	VolumeAttachment VolumeAttributesClass`)
