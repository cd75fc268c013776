package manifests

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// The folders, and components, that are not a function's.
const (
	Base        = "base"
	CRDs        = "crds"
	QuietSource = "source"
)

// Folder is a kustomize folder. No object is in two.
type Folder struct {
	Name  string
	Files []File
	// Attachments are written beside the files, and are not applied.
	Attachments map[string][]byte
	// Incomplete, if set, is why the folder is of no use until it is patched.
	Incomplete error
}

// File is the objects of one YAML file.
type File struct {
	Name    string
	Objects []Object
}

// Render gives the folders of an install, in the order to apply them.
func Render(install *config.Install) ([]Folder, error) {
	r := renderer{install}
	folders := []Folder{r.base()}
	crds, err := r.crds()
	if err != nil {
		return nil, err
	}
	if len(crds.Files) > 0 {
		folders = append(folders, crds)
	}
	for _, fn := range install.Selected {
		folder, err := r.function(fn)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", fn.Name, err)
		}
		folders = append(folders, folder)
	}
	if install.Source == config.QuietSource {
		folders = append(folders, r.quietSource())
	}
	for i, folder := range folders {
		folders[i].Files = slices.DeleteFunc(folder.Files, func(file File) bool { return len(file.Objects) == 0 })
	}
	return folders, nil
}

// Objects lists the objects of folders, in order.
func Objects(folders ...Folder) []Object {
	var objects []Object
	for _, folder := range folders {
		for _, file := range folder.Files {
			objects = append(objects, file.Objects...)
		}
	}
	return objects
}

// Accounts lists every ServiceAccount of an install with what it may do.
func Accounts(install *config.Install) []Account {
	r := renderer{install}
	accounts := []Account{r.deadLetterAccount()}
	for _, fn := range install.Selected {
		if accounts = append(accounts, r.functionAccount(fn)); install.Source == config.StockSource {
			accounts = append(accounts, r.stockSourceAccount(fn))
		}
	}
	if install.Source == config.QuietSource {
		accounts = append(accounts, r.quietSourceAccount())
	}
	return accounts
}

type renderer struct{ *config.Install }

func (r renderer) header(kind kube.Kind, component, name string) knative.Header {
	return knative.Header{TypeMeta: typeMeta(kind.APIVersion(), kind.Name), ObjectMeta: objectMeta(component, r.Namespace, name)}
}

func (r renderer) base() Folder {
	var namespace, broker []Object
	if r.Broker == "" {
		// No label, so that pruning never takes the namespace and all in it.
		namespace = []Object{&corev1.Namespace{TypeMeta: typeMeta("v1", "Namespace"), ObjectMeta: metav1.ObjectMeta{Name: r.Namespace}}}
		broker = []Object{&knative.Broker{Header: r.header(knative.Brokers.Kind, Base, r.brokerName())}}
	}
	store := &corev1.ConfigMap{TypeMeta: typeMeta("v1", "ConfigMap"), ObjectMeta: objectMeta(deadletter.Name, r.Namespace, deadletter.StoreName)}
	return Folder{Name: Base, Files: []File{
		{"namespace.yaml", namespace},
		{"broker.yaml", broker},
		{"deadletters.yaml", append(r.deadLetterAccount().Objects(), store, r.deadLetterService())},
		{"networkpolicy.yaml", r.networkPolicy()},
	}}
}

// crds have a folder of their own and no label, so that neither pruning nor
// deleting a function's folder takes the users' objects with it.
func (r renderer) crds() (Folder, error) {
	folder := Folder{Name: CRDs}
	for _, fn := range r.Selected {
		for _, text := range fn.Spec.CRDs {
			crds, err := apply.Parse(text)
			if err != nil {
				return folder, fmt.Errorf("%s: read its CRD: %w", fn.Name, err)
			}
			for _, crd := range crds {
				folder.Files = append(folder.Files, File{crd.GetName() + ".yaml", []Object{crd}})
			}
		}
	}
	return folder, nil
}

func (r renderer) function(fn config.Function) (Folder, error) {
	var sources []Object
	if r.Source == config.StockSource {
		stock, err := r.stockSources(fn)
		if err != nil {
			return Folder{}, err
		}
		sources = append(r.stockSourceAccount(fn).Objects(), stock...)
	}
	sources = append(sources, r.pingSource(fn))
	lease := Lease(fn.Name, r.Namespace)
	lease.Annotations = map[string]string{ModeAnnotation: fn.Mode, SweepEveryAnnotation: fn.SweepEvery.String()}
	return Folder{Name: fn.Name, Attachments: fn.Spec.Attachments, Incomplete: fn.Unset, Files: []File{
		{"policy.yaml", r.admissionPolicies(fn)},
		{"rbac.yaml", r.functionAccount(fn).Objects()},
		{"lease.yaml", []Object{lease}},
		{"service.yaml", []Object{r.functionService(fn)}},
		{"trigger.yaml", []Object{r.trigger(fn)}},
		{"sources.yaml", append(sources, r.eventPolicy(fn.Name, sources)...)},
		{"cronjob.yaml", r.cronJob(fn)},
		{"alerts.yaml", r.alerts(fn)},
	}}, nil
}

func (r renderer) functionAccount(fn config.Function) Account {
	return Account{
		Component: fn.Name, Namespace: r.Namespace, Name: record.Name(fn.Name), Annotations: fn.AccountAnnotations,
		Permissions: append(Permissions(fn.Name, r.Namespace, fn.Spec, fn.Access()), r.doorPermissions()...),
	}
}

func (r renderer) deadLetterAccount() Account {
	store := function.Permission{Kind: kube.ConfigMaps.Kind, Verbs: []string{"get", "patch"}, Namespace: r.Namespace, Names: []string{deadletter.StoreName}}
	return Account{Component: deadletter.Name, Namespace: r.Namespace, Name: record.Name(deadletter.Name), Permissions: append(r.doorPermissions(), store)}
}
