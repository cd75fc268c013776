package kube

import (
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
)

// plannedUID stands in for the UID of an object whose creation was held back.
const plannedUID = "00000000-0000-0000-0000-000000000000"

// Create creates object and returns it as stored. Give it a predictable name,
// so that a repeat meets AlreadyExists and makes no duplicate. A plan meets
// that too, if the account may get or list the kind.
func (r Resource[T]) Create(ctx context.Context, c *Client, object *T, reason string) (*T, error) {
	ref := r.refOf(object)
	created, err := r.create(ctx, c, ref, object, reason)
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", ref, err)
	}
	return created, nil
}

func (r Resource[T]) create(ctx context.Context, c *Client, ref Ref, object *T, reason string) (*T, error) {
	root, err := newTreeOf(object)
	if err != nil {
		return nil, err
	}
	if err := r.foreseeAlreadyExists(ctx, c, ref); err != nil {
		return nil, err
	}
	change := Change{Verb: Create, Object: ref, Reason: reason, Fields: diff(nil, "", identityOf(ref), root)}
	stored, err := r.write(ctx, c, change, r.creator(c, object, root))
	if err != nil || stored != nil {
		return stored, err
	}
	metadata := metadataOf(root)
	if prefix := metaOf(object).GetGenerateName(); ref.Name == "" && prefix != "" {
		ref.Name = c.plannedName(prefix)
		metadata["name"] = ref.Name
	}
	metadata["uid"], metadata["generation"], metadata["creationTimestamp"] = plannedUID, 1, metav1.Now()
	if r.Kind == Pods.Kind {
		root["status"] = tree{"phase": corev1.PodPending}
	}
	created := mustJSON(root)
	// A review has no name, and is not stored.
	if ref.Name != "" {
		c.holdCreate(ref, created)
	}
	return asPlanned[T](heldWrites{created: created}, nil)
}

// newTreeOf is the part of an object that its creator chooses.
func newTreeOf[T any](object *T) (tree, error) {
	root, err := treeOf(object)
	delete(root, "status")
	delete(root, "apiVersion")
	delete(root, "kind")
	return root, err
}

// creator sends root, the tree of object. It also gives root its apiVersion and kind.
func (r Resource[T]) creator(c *Client, object *T, root tree) sendFunc {
	root["apiVersion"], root["kind"] = r.APIVersion(), r.Name
	request := c.cluster.request(http.MethodPost, r.Kind, r.refOf(object).Namespace).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte(mustJSON(root)))
	r.learn(c, object)
	return r.sender(c, request)
}

// identityOf is the part of a new object that its change's Ref already shows.
func identityOf(ref Ref) tree {
	metadata := tree{}
	if ref.Name != "" {
		metadata["name"] = ref.Name
	}
	if ref.Namespace != "" {
		metadata["namespace"] = ref.Namespace
	}
	return tree{"metadata": metadata}
}

// foreseeAlreadyExists fails as the server would, for a create that it will not see.
func (r Resource[T]) foreseeAlreadyExists(ctx context.Context, c *Client, ref Ref) error {
	mode, err := c.hooks.Mode(ctx)
	if err != nil || ref.Name == "" {
		return err
	}
	earlier := c.heldFor(ref)
	taken := earlier.created != nil
	if mode == Plan && !taken && !earlier.gone {
		taken, err = r.exists(ctx, c, ref)
	}
	if taken {
		return apierrors.NewAlreadyExists(r.groupResource(), ref.Name)
	}
	return err
}

// exists is false if the account may neither get nor list the object.
func (r Resource[T]) exists(ctx context.Context, c *Client, ref Ref) (bool, error) {
	object, err := r.Metadata().getLive(ctx, c, ref)
	found := object != nil
	if apierrors.IsForbidden(err) {
		query := Query{Namespace: ref.Namespace, Fields: fields.OneTermEqualSelector("metadata.name", ref.Name)}
		err = r.Metadata().eachLive(ctx, c, query, func(*metav1.PartialObjectMetadata) error {
			found = true
			return nil
		})
	}
	if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
		return false, nil
	}
	return found, err
}

// plannedName stands in for a generated name. It has the same length, and is
// no real one, since the server never uses the digit 0.
func (c *Client) plannedName(prefix string) string {
	const maxPrefix = 58
	return fmt.Sprintf("%.*s%05d", maxPrefix, prefix, c.journal.plannedNames.Add(1))
}
