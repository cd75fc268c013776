package replica

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/apicall"
	"lull.dev/lull/internal/host/bridge"
)

// The field managers of kubectl apply, with --server-side and without.
const (
	serverSideManager = "kubectl"
	clientSideManager = "kubectl-client-side-apply"
)

// Apply does to the copy what kubectl apply would do to the cluster. namespace is for objects that name none.
// It gives the client's writes until then, and its own.
func (r *Replica) Apply(ctx context.Context, objects []objectfile.Object, namespace string) (earlier, applied []Difference, err error) {
	r.applying.Lock()
	defer r.applying.Unlock()
	if earlier, err = r.Differences(ctx); err != nil {
		return nil, nil, err
	}
	isPrerequisite := func(o objectfile.Object) bool { return o.GetKind() == namespaces.kind || o.GetKind() == crds.kind }
	isOther := func(o objectfile.Object) bool { return !isPrerequisite(o) }
	for _, object := range slices.Concat(slices.DeleteFunc(slices.Clone(objects), isOther), slices.DeleteFunc(slices.Clone(objects), isPrerequisite)) {
		if err := r.apply(ctx, object.DeepCopy(), namespace); err != nil {
			return nil, nil, fmt.Errorf("%s: %s %s: %w", object.Position, object.GetKind(), object.GetName(), err)
		}
	}
	applied, err = r.Differences(ctx)
	return earlier, applied, err
}

func (r *Replica) apply(ctx context.Context, object *unstructured.Unstructured, namespace string) error {
	res, err := r.resolveKind(ctx, object.GroupVersionKind())
	switch {
	case err != nil:
		return err
	case res.aggregated || !res.stored:
		return fmt.Errorf("the copy of the cluster cannot hold %s", res.GroupResource())
	case object.GetName() == "":
		return errors.New("it has no name, which kubectl apply needs too")
	}
	namespace = cmp.Or(object.GetNamespace(), namespace)
	if !res.namespaced {
		namespace = ""
	}
	object.SetNamespace(namespace)
	// What kubectl get has printed holds the cluster's version, which is not the copy's.
	object.SetResourceVersion("")
	object.SetManagedFields(nil)
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if r.webhooks {
		bridge.Mute(object)
	}
	if err := r.copyForWrite(res, "", namespace); err != nil {
		return err
	}
	if _, err := r.track(res, namespace, object.GetName(), false); err != nil {
		return err
	}
	live, err := r.read(ctx, res, namespace, object.GetName())
	if err == nil && live != nil {
		err = r.takeOver(ctx, res, live)
	}
	if err != nil {
		return err
	}
	_, err = r.patch(ctx, res, object, types.ApplyPatchType, object.Object)
	return err
}

// takeOver gives the server-side manager the fields that a client-side apply last set,
// so that a field which the file has dropped is removed, as kubectl would remove it.
func (r *Replica) takeOver(ctx context.Context, res *resource, live *unstructured.Unstructured) error {
	last := &unstructured.Unstructured{}
	if last.UnmarshalJSON([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])) != nil || last.GetAPIVersion() != live.GetAPIVersion() {
		return nil
	}
	// The dry run tells which fields those are, and sets none back to its old value.
	last.SetResourceVersion("")
	last.SetManagedFields(nil)
	claimed, err := r.patch(ctx, res, live, types.ApplyPatchType, last.Object, metav1.DryRunAll)
	if err != nil {
		// What was applied then may be invalid now. No field is removed.
		return nil
	}
	isKubectl := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == clientSideManager || entry.Manager == serverSideManager
	}
	managers := slices.DeleteFunc(live.GetManagedFields(), isKubectl)
	for _, entry := range claimed.GetManagedFields() {
		if entry.Manager == serverSideManager {
			managers = append(managers, entry)
		}
	}
	_, err = r.patch(ctx, res, live, types.MergePatchType, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ManagedFields: managers}})
	return err
}

func (r *Replica) patch(
	ctx context.Context, res *resource, of metav1.Object, as types.PatchType, patch any, dryRun ...string,
) (*unstructured.Unstructured, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	request := r.local.client.Patch(as).AbsPath(res.path(of.GetNamespace(), of.GetName())).Body(body).Param("fieldManager", serverSideManager)
	if as == types.ApplyPatchType {
		request.Param("force", "true").Param("fieldValidation", metav1.FieldValidationStrict)
	}
	for _, stage := range dryRun {
		request.Param("dryRun", stage)
	}
	answer, err := raw(request.Do(ctx))
	if err != nil {
		return nil, err
	}
	patched := &unstructured.Unstructured{}
	return patched, patched.UnmarshalJSON(answer)
}

// resolveKind finds a kind in the cluster, or among the CRDs that have been applied.
func (r *Replica) resolveKind(ctx context.Context, gvk schema.GroupVersionKind) (*resource, error) {
	return r.kinds.do(gvk, func() (*resource, error) {
		r.mu.Lock()
		servers, patience := []*server{r.origin}, time.Duration(0)
		if r.redefined.Has(gvk.Group) {
			// A CRD is discovered a moment after it is made.
			servers, patience = append(servers, r.local), 5*time.Second
		}
		r.mu.Unlock()
		var plural string
		giveUp := time.Now().Add(patience)
		err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			for _, s := range servers {
				var list metav1.APIResourceList
				if err := s.get(ctx, apicall.Root(gvk.Group, gvk.Version), nil, &list); err != nil && !apierrors.IsNotFound(err) {
					return false, err
				}
				for _, served := range list.APIResources {
					if served.Kind == gvk.Kind && !strings.Contains(served.Name, "/") {
						plural = served.Name
						return true, nil
					}
				}
			}
			if time.Now().After(giveUp) {
				return false, fmt.Errorf("the cluster serves no %s in %s: give its CRD too", gvk.Kind, gvk.GroupVersion())
			}
			return false, nil
		})
		if err != nil {
			return nil, err
		}
		return r.resolve(gvk.GroupVersion().WithResource(plural))
	})
}
