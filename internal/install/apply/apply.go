// Package apply is a small `kubectl apply --server-side`, for objects of any
// kind. The local runner, the demo and tests set clusters up with it.
package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/base/objectfile"
)

const (
	crdKind    = "CustomResourceDefinition"
	ownManager = "lull-apply"
	// usersManager applies someone else's manifests, as their user would have. A later
	// apply of those, or its plan, then removes the fields that it no longer sets.
	usersManager = "kubectl"
)

// Applier writes objects with someone's full authority.
type Applier struct {
	config  *rest.Config
	Dynamic dynamic.Interface
}

// New makes an Applier.
func New(config *rest.Config) (*Applier, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	return &Applier{config: config, Dynamic: client}, err
}

// Parse gives the objects in some text, as kubectl would.
func Parse(documents []byte) ([]*unstructured.Unstructured, error) {
	parsed, err := objectfile.Parse("", documents)
	var objects []*unstructured.Unstructured
	for _, object := range parsed {
		objects = append(objects, object.Unstructured)
	}
	return objects, err
}

// Client addresses an object's kind. It guesses the plural, which spares the
// binary discovery, and holds for every kind that lull touches.
func (a *Applier) Client(object *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return a.Dynamic.Resource(resource).Namespace(object.GetNamespace())
}

// Apply applies each document in order, its status too if it has one, and
// waits until the kinds of any CRDs are served.
func (a *Applier) Apply(ctx context.Context, documents []byte) error {
	objects, err := Parse(documents)
	if err != nil {
		return err
	}
	var crds []*unstructured.Unstructured
	for _, object := range objects {
		isCRD := object.GetKind() == crdKind
		if isCRD {
			crds = append(crds, object)
		}
		_, err := patch(ctx, a.Client(object), object, ownManager, nil)
		if status, _ := object.Object["status"].(map[string]any); err == nil && len(status) > 0 && !isCRD {
			_, err = patch(ctx, a.Client(object), object, ownManager, nil, "status")
		}
		if err != nil {
			return err
		}
	}
	for _, crd := range crds {
		if err := a.awaitServed(ctx, crd); err != nil {
			return fmt.Errorf("wait for %s to be served: %w", crd.GetName(), err)
		}
	}
	return nil
}

// DryRun sends an object through validation and admission, refusing unknown
// fields, and returns it as it would be stored.
func (a *Applier) DryRun(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return patch(ctx, a.Client(object), object, ownManager, []string{metav1.DryRunAll})
}

func patch(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured,
	manager string, dryRun []string, subresource ...string,
) (*unstructured.Unstructured, error) {
	data, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: manager, Force: new(true), FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun}
	applied, err := client.Patch(ctx, object.GetName(), types.ApplyPatchType, data, options, subresource...)
	if err != nil {
		return nil, fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return applied, nil
}

func (a *Applier) awaitServed(ctx context.Context, object *unstructured.Unstructured) error {
	var crd struct {
		Spec struct {
			Group string `json:"group"`
			Names struct {
				Kind   string `json:"kind"`
				Plural string `json:"plural"`
			} `json:"names"`
			Versions []crdVersion `json:"versions"`
		} `json:"spec"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd); err != nil {
		return err
	}
	stored := crd.Spec.Versions[slices.IndexFunc(crd.Spec.Versions, func(v crdVersion) bool { return v.Storage })]
	path := fmt.Sprintf("/apis/%s/%s/%s", crd.Spec.Group, stored.Name, crd.Spec.Names.Plural)
	return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := a.discover(ctx, schema.GroupVersionKind{Group: crd.Spec.Group, Version: stored.Name, Kind: crd.Spec.Names.Kind})
		return err == nil && kubeconfig.Probe(ctx, a.config, path) == nil, nil
	})
}

type crdVersion struct {
	Name    string `json:"name"`
	Storage bool   `json:"storage"`
}

// As gives the credentials of a ServiceAccount, good for a day. Audiences, if
// any, replace the API server's own.
func (a *Applier) As(ctx context.Context, namespace, account string, audiences ...string) (*rest.Config, error) {
	request, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&authenticationv1.TokenRequest{
		TypeMeta:   metav1.TypeMeta{APIVersion: "authentication.k8s.io/v1", Kind: "TokenRequest"},
		ObjectMeta: metav1.ObjectMeta{Name: account},
		Spec:       authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60)), Audiences: audiences},
	})
	if err != nil {
		return nil, err
	}
	granted, err := a.Dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "serviceaccounts"}).Namespace(namespace).
		Create(ctx, &unstructured.Unstructured{Object: request}, metav1.CreateOptions{}, "token")
	if err != nil {
		return nil, fmt.Errorf("get a token for %s/%s: %w", namespace, account, err)
	}
	config := rest.AnonymousClientConfig(a.config)
	config.WarningHandler = nil
	config.BearerToken, _, err = unstructured.NestedString(granted.Object, "status", "token")
	return config, err
}
