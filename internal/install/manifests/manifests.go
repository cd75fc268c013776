package manifests

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// The folders, and components, that are not a function's.
const (
	// Setup has the Namespace and the CRDs. The top kustomization leaves it out, so
	// that deleting that takes none of the user's objects. No function can have its name.
	Setup       = "0-setup"
	Base        = "base"
	CRDs        = "crds"
	QuietSource = "source"
)

// The files that are looked for by name.
const (
	namespaceFile   = "namespace.yaml"
	triggerFile     = "trigger.yaml"
	declarationFile = "declaration.yaml"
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

// Render gives the folders of an install, in the order to apply them. Only a
// function's folder and its CRDs depend on the function, so applying one
// function changes no other.
func Render(install *config.Install) ([]Folder, error) {
	r := renderer{install}
	folders := []Folder{{Name: Setup, Files: []File{{namespaceFile, r.namespace()}}}, r.base()}
	crds, err := r.crds()
	if err != nil {
		return nil, err
	}
	if len(crds.Files) > 0 {
		folders = append(folders, crds)
	}
	for _, fn := range install.Selected {
		folder, err := r.function(fn)
		if err == nil {
			err = r.stampRendered(fn, folder)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", fn.Name, err)
		}
		folders = append(folders, folder)
	}
	// Last, so that a new source finds its declarations and rights in place.
	if install.Source == config.QuietSource {
		folder, err := r.quietSource()
		if err != nil {
			return nil, err
		}
		folders = append(folders, folder)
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

// Accounts lists every ServiceAccount of an install with what it may do. The
// quiet source's may do more, for functions that others installed.
func Accounts(install *config.Install) []Account {
	r := renderer{install}
	accounts := []Account{r.deadLetterAccount()}
	quiet := r.quietSourceAccount()
	for _, fn := range install.Selected {
		accounts = append(accounts, r.functionAccount(fn))
		if install.Source == config.StockSource {
			accounts = append(accounts, r.stockSourceAccount(fn))
		}
		accounts[0].Permissions = append(accounts[0].Permissions, r.reviewPermission(fn))
		quiet.Permissions = append(quiet.Permissions, r.sourcePermissions(fn)...)
	}
	if install.Source == config.QuietSource {
		accounts = append(accounts, quiet)
	}
	return accounts
}

type renderer struct{ *config.Install }

func (r renderer) header(kind kube.Kind, component, name string) knative.Header {
	return knative.Header{TypeMeta: typeMeta(kind.APIVersion(), kind.Name), ObjectMeta: objectMeta(component, r.Namespace, name)}
}

func (r renderer) function(fn config.Resolved) (Folder, error) {
	if err := service.CheckName(fn.Name); err != nil {
		return Folder{}, err
	}
	served := r.functionService(fn)
	if err := checkOperator(fn, served.Spec.Template.Spec.PodSpec); err != nil {
		return Folder{}, err
	}
	admitted, err := r.operatorPolicies(fn, served.Spec.Template.Labels)
	if err != nil {
		return Folder{}, err
	}
	revision, err := stampRevision(served, fn.Hosted)
	if err != nil {
		return Folder{}, err
	}
	declared, err := r.declaration(fn, revision)
	if err != nil {
		return Folder{}, err
	}
	sources, err := r.sources(fn)
	if err != nil {
		return Folder{}, err
	}
	var leases []Object
	for _, lease := range Leases(fn.Name, r.Namespace) {
		leases = append(leases, lease)
	}
	workload := r.Effective(fn.Workload)
	return Folder{Name: fn.Name, Attachments: fn.Spec.Attachments, Incomplete: fn.Unset, Files: []File{
		{"policy.yaml", decorate(workload, r.admissionPolicies(fn)...)},
		{"rbac.yaml", decorate(workload, append(r.functionAccount(fn).Objects(), r.deadLetterRoles(fn)...)...)},
		{"lease.yaml", decorate(workload, leases...)},
		{"networkpolicy.yaml", decorate(workload, admitted...)},
		{"service.yaml", decorate(workload, served)},
		{triggerFile, decorate(workload, r.trigger(fn))},
		{"sources.yaml", decorate(workload, sources...)},
		// After the rights, since the quiet source starts to watch once it sees this.
		{declarationFile, decorate(workload, declared)},
		{"cronjob.yaml", r.cronJob(fn)},
		{"alerts.yaml", decorate(workload, r.alerts(fn)...)},
	}}, nil
}

// RenderedAnnotation is on a function's declaration. It is a digest of the function's objects and
// the shared ones, by which `lull prune` and `lull doctor` tell whether a file is the applied one.
const RenderedAnnotation = "lull.dev/rendered"

// stampRendered leaves the file's image out of the digest, since a flag often gives that.
func (r renderer) stampRendered(fn config.Resolved, folder Folder) error {
	anyImage := *r.Install
	anyImage.Image = config.DefaultImage
	r = renderer{&anyImage}
	own, err := r.function(fn)
	if err != nil {
		return err
	}
	var source Folder
	if r.Source == config.QuietSource {
		if source, err = r.quietSource(); err != nil {
			return err
		}
	}
	rendered, err := digest(Objects(own, r.base(), source))
	at := slices.IndexFunc(folder.Files, func(file File) bool { return file.Name == declarationFile })
	declared := folder.Files[at].Objects[0]
	declared.SetAnnotations(union(declared.GetAnnotations(), map[string]string{RenderedAnnotation: rendered}))
	return err
}

// stampRevision tells the function's process which declaration it was deployed
// with. A new image or setting makes a new revision, which then owes a sweep.
func stampRevision(served *knative.Service, operator *declaration.Operator) (string, error) {
	containers := served.Spec.Template.Spec.Containers
	revision, err := digest(containers)
	if operator != nil {
		revision, err = digest(struct {
			Pod      knative.RevisionTemplate
			Operator *declaration.Operator
		}{served.Spec.Template, operator})
	}
	containers[0].Env = slices.Insert(containers[0].Env, 0, corev1.EnvVar{Name: service.RevisionVariable, Value: revision})
	return revision, err
}

func (r renderer) declaration(fn config.Resolved, revision string) (Object, error) {
	d := declaration.Of(fn.Name, fn.Summary, fn.Spec)
	d.Mode, d.Source, d.SweepEvery = fn.Access(), declaration.Source(r.Source), fn.SweepEvery
	d.Revision, d.Settings, d.Operator = revision, fn.SettingsDigest, r.hosted(fn)
	return d.ConfigMap(r.Namespace)
}

func (r renderer) functionAccount(fn config.Resolved) Account {
	if fn.Hosted != nil {
		return r.operatorAccount(fn)
	}
	return Account{
		Component: fn.Name, Namespace: r.Namespace, Name: record.Name(fn.Name),
		Annotations: union(fn.AccountAnnotations, finalizersAnnotation(fn.Spec.Finalizers)),
		Permissions: r.permissions(fn, fn.Spec),
	}
}

// permissions are those of a spec, and what lull's process needs beside them.
func (r renderer) permissions(fn config.Resolved, spec function.Spec) []function.Permission {
	return slices.Concat(Permissions(fn.Name, r.Namespace, spec, fn.Access()), r.authenticatorPermissions(), []function.Permission{
		// It removes its dead letters once their keys succeed.
		{Kind: kube.ConfigMaps.Kind, Verbs: []string{"get", "patch"}, Namespace: r.Namespace, Names: []string{deadletter.StoreName}},
	})
}
