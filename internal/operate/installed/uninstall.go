package installed

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/access"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

type anyKind = kube.Resource[metav1.PartialObjectMetadata]

func builtIn(group, name string, namespaced bool) kube.Kind {
	plural := strings.ToLower(name) + "s"
	if stem, found := strings.CutSuffix(plural, "cys"); found {
		plural = stem + "cies"
	}
	return kube.Kind{Group: group, Version: "v1", Name: name, Plural: plural, Namespaced: namespaced}
}

const (
	rbac      = "rbac.authorization.k8s.io"
	admission = "admissionregistration.k8s.io"
)

var clusterRoleBindings = kube.Resource[rbacv1.ClusterRoleBinding]{Kind: builtIn(rbac, "ClusterRoleBinding", false)}

// wakersAndAccess go first, so that a copy that is still draining cannot put a
// finalizer back.
func wakersAndAccess() []kube.Kind {
	return []kube.Kind{
		builtIn("monitoring.coreos.com", "PrometheusRule", true),
		knative.Triggers.Kind, knative.APIServerSources.Kind, knative.PingSources.Kind, knative.ContainerSources.Kind, knative.EventPolicies.Kind,
		builtIn("batch", "CronJob", true), clusterRoleBindings.Kind, builtIn(rbac, "RoleBinding", true),
	}
}

// theRest ends with what holds the settings, so that a second run can finish
// what a first one began.
func theRest() []kube.Kind {
	return []kube.Kind{
		builtIn(rbac, "ClusterRole", false), builtIn(rbac, "Role", true), ServiceAccounts.Kind,
		builtIn(admission, "ValidatingAdmissionPolicyBinding", false), builtIn(admission, "ValidatingAdmissionPolicy", false),
		builtIn("networking.k8s.io", "NetworkPolicy", true), kube.ConfigMaps.Kind, knative.Brokers.Kind, knative.Services.Kind, kube.Leases.Kind,
	}
}

// Uninstall says what to remove.
type Uninstall struct {
	// Shared also removes what the functions share, and any function that is
	// not among the site's, whose finalizers it cannot know.
	Shared bool
	// KeepFinalizers suits a controller that takes over, and uses the same ones.
	KeepFinalizers bool
	Mode           kube.Mode
}

// Uninstall deletes lull's own objects, found by label, and strips the
// functions' finalizers. It deletes no CRD, no Namespace, and nothing that a
// function made or guards.
func (s *Site) Uninstall(ctx context.Context, options Uninstall) (engine.Result, error) {
	client := s.Cluster.NewClient(kube.Always(options.Mode))
	result := engine.Result{Function: "uninstall"}
	for _, fn := range s.Functions {
		if fn.Access() == kube.Plan && len(fn.Spec.Finalizers) > 0 {
			result.Notes = append(result.Notes, fn.Name+" only plans, so its finalizers are taken for upstream's and stay: to strip them, pass -f with mode: apply")
		}
	}
	err := s.uninstall(ctx, client, options)
	result.Changes = client.Changes()
	return result, err
}

func (s *Site) uninstall(ctx context.Context, client *kube.Client, options Uninstall) error {
	selector := manifests.PartOfLabel + "=" + manifests.PartOf
	var names []string
	for _, fn := range s.Functions {
		if names = append(names, fn.Name); fn.Invalid != nil && !options.KeepFinalizers {
			return fmt.Errorf("cannot tell which finalizers to remove: %w: pass -f or --keep-finalizers", fn.Invalid)
		}
	}
	if !options.Shared {
		selector += fmt.Sprintf(",%s in (%s)", manifests.NameLabel, strings.Join(names, ","))
	}
	if err := s.requireOwnership(ctx, client, selector); err != nil {
		return err
	}
	if err := s.deleteAll(ctx, client, wakersAndAccess(), selector); err != nil {
		return err
	}
	for _, fn := range s.Functions {
		if options.KeepFinalizers || fn.Access() == kube.Plan {
			continue
		}
		for _, finalizer := range fn.Spec.Finalizers {
			if err := s.release(ctx, client, options.Mode, fn.Name, finalizer); err != nil {
				return err
			}
		}
	}
	return s.deleteAll(ctx, client, theRest(), selector)
}

// requireOwnership refuses to cripple an install in another namespace, whose
// cluster-wide objects have the same labels. Its bindings give it away.
func (s *Site) requireOwnership(ctx context.Context, client *kube.Client, selector string) error {
	bindings, err := clusterRoleBindings.List(ctx, client, kube.Query{Labels: selector})
	for _, binding := range bindings {
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace != s.Namespace && len(binding.OwnerReferences) == 0 {
				return fmt.Errorf("%s is installed in the namespace %s, not %s: pass -n %[2]s, or name other functions", binding.Name, subject.Namespace, s.Namespace)
			}
		}
	}
	return err
}

func (s *Site) deleteAll(ctx context.Context, client *kube.Client, kinds []kube.Kind, selector string) error {
	for _, kind := range kinds {
		query := kube.Query{Namespace: s.Namespace, Labels: selector}
		if kind.Group == rbac {
			query.Namespace = metav1.NamespaceAll
		}
		err := function.Converge(5, func() error {
			objects, err := anyKind{Kind: kind}.List(ctx, client, query)
			return function.Join(err, function.TryAll(ctx, objects, func(object *metav1.PartialObjectMetadata) error {
				// What Knative made from ours has our labels too, and goes with its owner.
				if object.DeletionTimestamp != nil || len(object.OwnerReferences) > 0 {
					return nil
				}
				return kube.IgnoreNotFound(anyKind{Kind: kind}.Delete(ctx, client, object, "it is lull's own"))
			}))
		})
		if err != nil && !kube.IsMissingKind(err) {
			return err
		}
	}
	return nil
}

func (s *Site) release(ctx context.Context, client *kube.Client, mode kube.Mode, name string, finalizer function.Finalizer) error {
	if mode == kube.Apply {
		if err := s.awaitRevoked(ctx, name, finalizer.Kind); err != nil {
			return err
		}
	}
	kind := anyKind{Kind: finalizer.Kind}
	err := function.Converge(5, func() error {
		objects, err := kind.List(ctx, client, kube.Query{})
		return function.Join(err, function.TryAll(ctx, objects, func(object *metav1.PartialObjectMetadata) error {
			released := *object
			released.Finalizers = slices.DeleteFunc(slices.Clone(object.Finalizers), func(held string) bool { return held == finalizer.Name })
			_, err := kind.Patch(ctx, client, object, &released, kube.Edit{Reason: name + " will not be there to remove its finalizer"})
			return kube.IgnoreNotFound(err)
		}))
	})
	if kube.IsMissingKind(err) {
		return nil
	}
	return err
}

func (s *Site) awaitRevoked(ctx context.Context, name string, kind kube.Kind) error {
	for range 100 {
		missing, err := access.Missing(ctx, s.Cluster, s.Namespace, record.Name(name), []function.Permission{{Kind: kind, Verbs: []string{"patch"}}})
		if err != nil || len(missing) > 0 {
			return err
		}
		if err := s.Clock.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s may still patch %s, through a binding that is not lull's: remove it, and run this again", record.Name(name), kind)
}
