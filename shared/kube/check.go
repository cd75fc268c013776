package kube

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
)

// CheckCreate asks the server, in a dry run, whether it would accept object.
// Call it before deleting what object replaces. It records no change,
// but a refusal shows in `lull status` like that of a write.
//
// A name that is taken is no obstacle, since the server finds that out after
// validation and admission. Nor is a quota that object fits once the objects
// in replaced are gone. [IsRefused] tells a refusal from a fault.
//
// In [Plan] mode it asks nothing and returns nil, because a dry run needs the
// permission to write.
func (r Resource[T]) CheckCreate(ctx context.Context, c *Client, object *T, replaced ...*T) error {
	mode, err := c.hooks.Mode(ctx)
	if err != nil || mode == Plan {
		return err
	}
	ref := r.refOf(object)
	root, err := newTreeOf(object)
	if err != nil {
		return fmt.Errorf("dry run of creating %s: %w", ref, err)
	}
	send := r.creator(c, object, root)
	_, err = send(ctx, true)
	if err == nil || apierrors.IsAlreadyExists(err) || r.fitsWithout(err, object, replaced) {
		return nil
	}
	if mode == Apply && IsRefused(err) {
		// Pass the refusal through the gate, so that it is recorded. Nothing more is sent.
		err = c.throughGate(ctx, Change{Verb: Create, Object: ref}, func() error { return err })
	}
	return fmt.Errorf("dry run of creating %s: %w", ref, err)
}

// fitsWithout reports whether err comes from a quota that has room once
// replaced are gone. The quota is the last admission check, so all others have
// passed. The server gives its figures only as text, and not the quota's scope.
func (r Resource[T]) fitsWithout(err error, object *T, replaced []*T) bool {
	if !apierrors.IsForbidden(err) || slices.ContainsFunc(replaced, func(old *T) bool { return changesPriorityClass(old, object) }) {
		return false
	}
	exceeded := regexp.MustCompile(`exceeded quota: \S+, requested: (\S+), used: (\S+), limited: (\S+)$`)
	figures := exceeded.FindStringSubmatch(err.Error())
	if figures == nil {
		return false
	}
	requested, used, limited := parseQuantities(figures[1]), parseQuantities(figures[2]), parseQuantities(figures[3])
	for name, total := range requested {
		others := used[name]
		for _, old := range replaced {
			others.Sub(r.quotaUse(old, name))
		}
		total.Add(others)
		// Below zero, the quota cannot be counting what is replaced.
		if others.Sign() < 0 || total.Cmp(limited[name]) > 0 {
			return false
		}
	}
	return len(requested) > 0
}

// changesPriorityClass reports whether a pod may come under a quota that its
// predecessor is not in. One that names no class gets the cluster's default.
func changesPriorityClass[T any](old, next *T) bool {
	pod, isPod := any(next).(*corev1.Pod)
	return isPod && pod.Spec.PriorityClassName != "" && pod.Spec.PriorityClassName != any(old).(*corev1.Pod).Spec.PriorityClassName
}

// parseQuantities reads "pods=1,requests.cpu=100m", or gives nil.
func parseQuantities(text string) map[string]resource.Quantity {
	quantities := map[string]resource.Quantity{}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(pair, "=")
		quantity, err := resource.ParseQuantity(value)
		if err != nil {
			return nil
		}
		quantities[name] = quantity
	}
	return quantities
}

// quotaUse is how much of a quota's resource an object holds, at the least.
func (r Resource[T]) quotaUse(object *T, name string) resource.Quantity {
	var use resource.Quantity
	pod, isPod := any(object).(*corev1.Pod)
	ended := isPod && hasEnded(pod)
	if name == "count/"+r.String() || (name == r.Plural && !ended) {
		use.Set(1)
		return use
	}
	if !isPod || ended {
		return use
	}
	for _, container := range pod.Spec.Containers {
		if limit, isLimit := strings.CutPrefix(name, "limits."); isLimit {
			use.Add(container.Resources.Limits[corev1.ResourceName(limit)])
		} else {
			use.Add(container.Resources.Requests[corev1.ResourceName(strings.TrimPrefix(name, "requests."))])
		}
	}
	return use
}
