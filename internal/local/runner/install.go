package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/access"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/kube"
)

// Installer applies those of an install's objects that Kubernetes itself acts on.
type Installer struct {
	// Objects are all of the install's, Knative's too.
	Objects []manifests.Object

	admin   *rest.Config
	applier *apply.Applier
	install *config.Install
	// planned are the functions that Apply took out of plan mode.
	planned []string
	// wrote is true once Apply has passed its checks, even if a write then failed.
	wrote bool
}

// NewInstaller renders the selected functions, and makes no call.
func NewInstaller(admin *rest.Config, install *config.Install) (*Installer, error) {
	folders, err := manifests.Render(install)
	if err != nil {
		return nil, err
	}
	objects := manifests.Objects(folders...)
	for _, fn := range install.Selected {
		// The manifests leave an operator's CRDs to its own installer.
		if fn.Operator == nil {
			continue
		}
		crds, err := manifests.CRDsOf(fn)
		if err != nil {
			return nil, err
		}
		objects = append(objects, slices.DeleteFunc(crds, func(crd manifests.Object) bool { return isInRelease(fn, crd) })...)
	}
	applier, err := apply.New(admin)
	return &Installer{Objects: objects, admin: admin, applier: applier, install: install}, err
}

// Apply returns once the RBAC is in force. If any object belongs to another
// install, it writes nothing.
func (i *Installer) Apply(ctx context.Context) error {
	if err := i.requireNoRival(ctx); err != nil {
		return err
	}
	for _, fn := range i.install.Selected {
		if err := declaration.CheckFieldsOnServer(ctx, i.admin, fn.Spec.Watches); err != nil {
			return fmt.Errorf("%s: %w", fn.Name, err)
		}
	}
	native, err := i.native()
	if err != nil {
		return err
	}
	writes, planned, err := i.compare(ctx, native)
	if err != nil {
		return err
	}
	i.planned, i.wrote = planned, true
	if err := i.applier.Apply(ctx, writes); err != nil {
		return err
	}
	return i.awaitPermissions(ctx)
}

// requireNoRival fails if a function also applies from a real install in another namespace.
// Each install has its own lock, so the two could write at once.
func (i *Installer) requireNoRival(ctx context.Context) error {
	cluster, err := kube.Connect(i.admin, config.DefaultConcurrency)
	if err != nil {
		return err
	}
	connection := installed.Connection{Runtime: engine.Runtime{Cluster: cluster, Namespace: i.install.Namespace}}
	var applying []string
	for _, fn := range i.install.Selected {
		if fn.Access() == kube.Apply {
			applying = append(applying, fn.Name)
		}
	}
	twins, err := connection.ApplyingTwins(ctx, applying...)
	if err != nil {
		return fmt.Errorf("look for an existing install: %w", err)
	}
	for _, twin := range twins {
		if !twin.ActedOut() {
			return fmt.Errorf("%s already applies from the namespace %s: pass --mode plan, or uninstall it there", twin.Name, twin.Namespace)
		}
	}
	return nil
}

// native leaves out the CronJob, which would run the image beside our children.
func (i *Installer) native() ([]*unstructured.Unstructured, error) {
	var namespaces, objects []manifests.Object
	seen := map[string]bool{"": true}
	for _, object := range i.Objects {
		kind := object.GetObjectKind().GroupVersionKind()
		if kind.Kind == knative.Triggers.Name && i.install.Authentication.Enabled {
			name := manifests.TriggerAccount(object.GetName())
			account := manifests.Account{Component: manifests.Base, Namespace: i.install.Namespace, Name: name}
			objects = append(objects, account.Objects()...)
		}
		if strings.HasSuffix(kind.Group, ".knative.dev") || slices.Contains([]string{"CronJob", "PrometheusRule", "NetworkPolicy"}, kind.Kind) {
			continue
		}
		objects = append(objects, object)
		if name := object.GetNamespace(); !seen[name] {
			seen[name] = true
			namespaces = append(namespaces, &corev1.Namespace{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: name},
			})
		}
	}
	documents, err := manifests.YAML(append(namespaces, objects...))
	if err != nil {
		return nil, err
	}
	return apply.Parse(documents)
}

// compare gives the documents to apply, and the functions that they take out of plan mode.
func (i *Installer) compare(ctx context.Context, objects []*unstructured.Unstructured) (writes []byte, planned []string, _ error) {
	for _, object := range objects {
		live, err := i.applier.Client(object).Get(ctx, object.GetName(), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, nil, fmt.Errorf("look for an existing install: %w", err)
		case isOurs(live):
			if modeOf(live) == kube.Plan && modeOf(object) == kube.Apply {
				planned = append(planned, live.GetLabels()[manifests.NameLabel])
			}
		case live.GetKind() == "Namespace", live.GetKind() == crdKind:
			// It serves as it is.
			continue
		case live.GetKind() == kube.Leases.Name:
			// A function makes its own Lease, installed or not.
		default:
			ref := kube.Ref{Kind: live.GetKind(), Namespace: live.GetNamespace(), Name: live.GetName()}
			return nil, nil, fmt.Errorf("lull is installed in this cluster, and running here would change its %s: "+
				"leave out --kubeconfig and --context for a throwaway cluster, or choose another namespace with -n", ref)
		}
		if err := unstructured.SetNestedField(object.Object, installed.MadeByRunner, "metadata", "annotations", installed.MadeByAnnotation); err != nil {
			return nil, nil, err
		}
		document, err := json.Marshal(object)
		if err != nil {
			return nil, nil, err
		}
		writes = append(writes, document...)
	}
	return writes, planned, nil
}

// modeOf is empty for any object but a declaration that can be read.
func modeOf(object *unstructured.Unstructured) kube.Mode {
	data, _, _ := unstructured.NestedStringMap(object.Object, "data")
	declared, _ := declaration.Decode(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: object.GetName()}, Data: data})
	return declared.Mode
}

// isOurs reports whether a runner made an object, and nobody has applied
// manifests over it since.
func isOurs(live *unstructured.Unstructured) bool {
	appliers := 0
	for _, entry := range live.GetManagedFields() {
		if entry.Operation == metav1.ManagedFieldsOperationApply {
			appliers++
		}
	}
	annotations := live.GetAnnotations()
	return annotations[installed.MadeByAnnotation] == installed.MadeByRunner && annotations[corev1.LastAppliedConfigAnnotation] == "" && appliers <= 1
}

func (i *Installer) awaitPermissions(ctx context.Context) error {
	cluster, err := kube.Connect(i.admin, config.DefaultConcurrency)
	if err != nil {
		return err
	}
	for _, account := range manifests.Accounts(i.install) {
		err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			missing, err := access.Missing(ctx, cluster, account.Namespace, account.Name, account.Permissions)
			return len(missing) == 0, err
		})
		if err != nil {
			return fmt.Errorf("wait for the permissions of %s: %w", account.Name, err)
		}
	}
	return nil
}

// restorePlanMode puts those of the named functions that i installed in plan mode, and takes away their permission to write.
func (i *Installer) restorePlanMode(ctx context.Context, names []string) error {
	applying, planning := *i.install, *i.install
	applying.Selected = slices.DeleteFunc(slices.Clone(applying.Selected), func(fn config.Resolved) bool { return !slices.Contains(names, fn.Name) })
	if len(applying.Selected) == 0 {
		return nil
	}
	planning.Selected = slices.Clone(applying.Selected)
	for at := range planning.Selected {
		planning.Selected[at].Mode = string(kube.Plan)
	}
	wider, err := NewInstaller(i.admin, &applying)
	if err != nil {
		return err
	}
	narrower, err := NewInstaller(i.admin, &planning)
	if err != nil {
		return err
	}
	if err := narrower.Apply(ctx); err != nil {
		return err
	}
	return wider.removeRolesBeyond(ctx, narrower)
}

// removeRolesBeyond deletes the roles and bindings that i renders and narrower
// does not. A role that only allows writes has no form in plan mode.
func (i *Installer) removeRolesBeyond(ctx context.Context, narrower *Installer) error {
	applied, err := i.native()
	if err != nil {
		return err
	}
	kept, err := narrower.native()
	if err != nil {
		return err
	}
	for _, object := range applied {
		isSame := func(other *unstructured.Unstructured) bool {
			return other.GetKind() == object.GetKind() && other.GetNamespace() == object.GetNamespace() && other.GetName() == object.GetName()
		}
		if object.GroupVersionKind().Group != rbacv1.GroupName || slices.ContainsFunc(kept, isSame) {
			continue
		}
		err := i.applier.Client(object).Delete(ctx, object.GetName(), metav1.DeleteOptions{})
		if kube.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
