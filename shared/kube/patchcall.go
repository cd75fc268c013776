package kube

import (
	"context"
	"maps"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// patchCall sends one patch with its preconditions.
type patchCall[T any] struct {
	resource Resource[T]
	client   *Client
	read     metav1.Object
	edit     Edit
	body     tree
	// fallback, if set, is sent if the server finds body invalid.
	fallback tree
	// builtOn is the resourceVersion of a later read that body relies on.
	builtOn string
}

func (p patchCall[T]) send(ctx context.Context, dryRun bool) ([]byte, error) {
	answer, err := p.sendBody(ctx, dryRun)
	if p.fallback == nil || !apierrors.IsInvalid(err) {
		return answer, err
	}
	p.body = p.fallback
	return p.sendBody(ctx, dryRun)
}

func (p patchCall[T]) sendBody(ctx context.Context, dryRun bool) ([]byte, error) {
	switch {
	case p.builtOn != "":
		return p.sendAt(ctx, p.builtOn, dryRun)
	case !p.edit.AnyVersion:
		return p.sendAt(ctx, p.read.GetResourceVersion(), dryRun)
	case p.edit.Status && p.resource.mayBeCustom():
		return p.sendAtLatest(ctx, dryRun)
	}
	return p.sendAt(ctx, nil, dryRun)
}

// sendAt takes nil for any resourceVersion.
func (p patchCall[T]) sendAt(ctx context.Context, resourceVersion any, dryRun bool) ([]byte, error) {
	metadata := tree{}
	maps.Copy(metadata, subtree(p.body, "metadata"))
	metadata["uid"] = p.read.GetUID()
	if resourceVersion != nil {
		metadata["resourceVersion"] = resourceVersion
	}
	body := maps.Clone(p.body)
	body["metadata"] = metadata
	return p.resource.sendWrite(ctx, p.client, p.request(body), dryRun)
}

// sendAtLatest is for a custom resource's status, where the server drops the
// patch's metadata before it compares UIDs, and checks only the resourceVersion.
func (p patchCall[T]) sendAtLatest(ctx context.Context, dryRun bool) (body []byte, err error) {
	version := p.read.GetResourceVersion()
	for range maxAttempts {
		body, err = p.sendAt(ctx, version, dryRun)
		if !apierrors.IsConflict(err) {
			break
		}
		latest, err := p.latest(ctx)
		if err != nil {
			return nil, err
		}
		if latest.GetUID() != p.read.GetUID() {
			return nil, apierrors.NewNotFound(p.resource.groupResource(), latest.GetName())
		}
		version = latest.GetResourceVersion()
	}
	return body, err
}

// latest reads the object by a dry run of an empty patch, which needs no
// permission that the patch itself does not.
func (p patchCall[T]) latest(ctx context.Context) (metav1.Object, error) {
	body, err := p.resource.sendWrite(ctx, p.client, p.request(tree{}), true)
	if err != nil {
		return nil, err
	}
	object, err := decode[T](body)
	if err != nil {
		return nil, err
	}
	return metaOf(object), nil
}

func (p patchCall[T]) request(body tree) *rest.Request {
	patchType := types.MergePatchType
	if p.edit.Strategic {
		patchType = types.StrategicMergePatchType
	}
	request := p.client.cluster.request(http.MethodPatch, p.resource.Kind, p.read.GetNamespace()).Name(p.read.GetName())
	if p.edit.Status {
		request.SubResource("status")
	}
	return request.SetHeader("Content-Type", string(patchType)).Body([]byte(mustJSON(body)))
}
