package main

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/shared/kube"
)

// check reports whether a change has had its effect. heard is what the sources
// have sent since the change.
type check func(ctx context.Context, heard reactions) (bool, error)

func all(checks ...check) check {
	return func(ctx context.Context, heard reactions) (bool, error) {
		for _, holds := range checks {
			held, err := holds(ctx, heard)
			if !held {
				return false, err
			}
		}
		return true, nil
	}
}

func not(holds check) check {
	return func(ctx context.Context, heard reactions) (bool, error) {
		held, err := holds(ctx, heard)
		return !held && err == nil, err
	}
}

// invoked is for a change that a function must look at, and that needs no write.
func invoked(function string) check {
	return func(_ context.Context, heard reactions) (bool, error) {
		return heard[config.QuietSource][function].Invocations > 0, nil
	}
}

// has holds if the object exists, and value is among those at path.
func (c *cluster) has(resource schema.GroupVersionResource, namespace, name, path, value string) check {
	return func(ctx context.Context, _ reactions) (bool, error) {
		parsed, err := fieldpath.Parse(path)
		if err != nil {
			return false, err
		}
		object, err := c.applier.Dynamic.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return false, nil
		}
		return err == nil && slices.Contains(parsed.Select(object.Object), any(value)), err
	}
}

func (c *cluster) exists(resource schema.GroupVersionResource, namespace, name string) check {
	return c.has(resource, namespace, name, "metadata.name", name)
}

func (c *cluster) progressing(guard, status string) check {
	return c.has(guards, "", guard, "status.conditions[type=Progressing].status", status)
}

func (c *cluster) podsMatching(namespace, selector string, wanted int) check {
	return func(ctx context.Context, _ reactions) (bool, error) {
		found := 0
		query := kube.Query{Namespace: namespace, Labels: selector}
		err := kube.Pods.Metadata().Each(ctx, c.reader(), query, func(*metav1.PartialObjectMetadata) { found++ })
		return err == nil && found == wanted, err
	}
}

func (c *cluster) hasTrunk(node int) check {
	return func(context.Context, reactions) (bool, error) {
		attached := func(trunk ec2sim.Interface) bool { return trunk.Attachment.Instance == instanceID(node) }
		return slices.ContainsFunc(c.ec2.Interfaces("trunk"), attached), nil
	}
}
