package manifests

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/authn"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// base is what all functions of a namespace share, under either source.
func (r renderer) base() Folder {
	store := &corev1.ConfigMap{TypeMeta: typeMeta("v1", "ConfigMap"), ObjectMeta: objectMeta(deadletter.Name, r.Namespace, deadletter.StoreName)}
	sink := append(r.deadLetterAccount().Objects(), store, r.deadLetterService())
	return Folder{Name: Base, Files: []File{
		{"broker.yaml", decorate(r.Workload, r.broker()...)},
		{"deadletters.yaml", decorate(r.Effective(r.DeadLetters), sink...)},
		{"networkpolicy.yaml", decorate(r.Workload, r.networkPolicy()...)},
	}}
}

// neverPruned marks an object whose deletion would take the user's own objects
// with it. It has none of lull's labels, by which kubectl prunes. Argo CD, Flux
// and Helm track what they applied, and each heeds an annotation of its own.
func neverPruned(workload config.Workload, object Object) Object {
	const argoOptions = "argocd.argoproj.io/sync-options"
	decorate(workload, object)
	annotations := object.GetAnnotations()
	object.SetAnnotations(union(annotations, map[string]string{
		argoOptions:                         strings.TrimPrefix(annotations[argoOptions]+",Prune=false,Delete=false", ","),
		"kustomize.toolkit.fluxcd.io/prune": "disabled",
		"helm.sh/resource-policy":           "keep",
	}))
	return object
}

func (r renderer) namespace() []Object {
	if r.Broker != "" {
		return nil
	}
	namespace := &corev1.Namespace{TypeMeta: typeMeta("v1", "Namespace"), ObjectMeta: metav1.ObjectMeta{Name: r.Namespace}}
	return []Object{neverPruned(r.Workload, namespace)}
}

func (r renderer) broker() []Object {
	if r.Broker != "" {
		return nil
	}
	broker := &knative.Broker{Header: r.header(knative.Brokers.Kind, Base, OwnBroker)}
	if r.BrokerClass != "" {
		broker.Annotations = map[string]string{knative.BrokerClass: r.BrokerClass}
	}
	if namespace, name, found := strings.Cut(r.BrokerConfig, "/"); found {
		broker.Spec = &knative.BrokerSpec{Config: &duckv1.KReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: name}}
	}
	return []Object{broker}
}

// crds have a folder of their own, so that deleting a function's folder does
// not take the users' objects with it. An operator's are its own to install.
func (r renderer) crds() (Folder, error) {
	folder := Folder{Name: CRDs}
	for _, fn := range r.Selected {
		if fn.Hosted != nil {
			continue
		}
		crds, err := CRDsOf(fn)
		if err != nil {
			return folder, err
		}
		for _, crd := range crds {
			file := File{crd.GetName() + ".yaml", []Object{neverPruned(r.Effective(fn.Workload), crd)}}
			// Functions of one program may share a kind.
			if !slices.ContainsFunc(folder.Files, func(other File) bool { return other.Name == file.Name }) {
				folder.Files = append(folder.Files, file)
			}
		}
	}
	return folder, nil
}

// CRDsOf parses the definitions of a function's own kinds.
func CRDsOf(fn config.Resolved) ([]Object, error) {
	var objects []Object
	for _, text := range fn.Spec.CRDs {
		crds, err := apply.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: read its CRD: %w", fn.Name, err)
		}
		for _, crd := range crds {
			objects = append(objects, crd)
		}
	}
	return objects, nil
}

func (r renderer) deadLetterAccount() Account {
	permissions := append(r.authenticatorPermissions(),
		function.Permission{Kind: kube.ConfigMaps.Kind, Verbs: []string{"patch"}, Namespace: r.Namespace, Names: []string{deadletter.StoreName}},
		// The declarations say whose letters it takes, and cannot be named here.
		function.Permission{Kind: kube.ConfigMaps.Kind, Verbs: []string{"get", "list"}, Namespace: r.Namespace},
	)
	return Account{Component: deadletter.Name, Namespace: r.Namespace, Name: record.Name(deadletter.Name), Permissions: permissions}
}

// deadLetterRoles let the sink tell one function that it has a new letter.
func (r renderer) deadLetterRoles(fn config.Resolved) []Object {
	account := r.deadLetterAccount()
	account.Component, account.Permissions = fn.Name, []function.Permission{r.reviewPermission(fn)}
	return account.roles(record.Name(fn.Name) + "." + deadletter.Name)
}

func (r renderer) reviewPermission(fn config.Resolved) function.Permission {
	return function.Permission{
		Kind: kube.Leases.Kind, Verbs: []string{"get", "patch"}, Namespace: r.Namespace, Names: []string{record.Name(fn.Name)},
	}
}

func (r renderer) deadLetterService() *knative.Service {
	options := config.DefaultOptions()
	options.MaxScale, options.Image, options.Workload = 1, r.SharedImage, r.DeadLetters
	variables := map[string]string{service.FunctionVariable: deadletter.Name, service.NamespaceVariable: r.Namespace}
	return r.service(deadletter.Name, options, union(variables, r.authenticatorEnvironment(deadletter.Name, authn.Declared)))
}
