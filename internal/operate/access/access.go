// Package access asks the API server what a ServiceAccount may do.
package access

import (
	"context"
	"path"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"

	"lull.dev/lull/internal/runtime/authn"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

var reviews = kube.Resource[authorizationv1.SubjectAccessReview]{Kind: kube.Kind{
	Group: authorizationv1.GroupName, Version: "v1", Name: "SubjectAccessReview", Plural: "subjectaccessreviews",
}}

type question struct {
	attributes  authorizationv1.ResourceAttributes
	description string
	allowed     bool
}

// Missing lists, sorted, what the account lacks of permissions, each as in
// "patch pods" or "get configmaps/amazon-vpc-cni in kube-system". Events come
// last, since no repair depends on them.
func Missing(ctx context.Context, cluster *kube.Cluster, namespace, account string, permissions []function.Permission) ([]string, error) {
	questions := questionsOf(permissions)
	client := cluster.NewClient(kube.Apply)
	err := function.TryAll(ctx, questions, func(q *question) error {
		review, err := reviews.Create(ctx, client, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               authn.Username(namespace, account),
			Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
			ResourceAttributes: &q.attributes,
		}}, "")
		q.allowed = err == nil && review.Status.Allowed
		return err
	})
	if err != nil {
		return nil, err
	}
	var missing, forEvents []string
	for _, q := range questions {
		switch {
		case q.allowed:
		case q.attributes.Resource == kube.Events.Plural:
			forEvents = append(forEvents, q.description)
		default:
			missing = append(missing, q.description)
		}
	}
	slices.Sort(missing)
	slices.Sort(forEvents)
	return slices.Compact(slices.Concat(missing, forEvents)), nil
}

func questionsOf(permissions []function.Permission) (questions []*question) {
	for _, permission := range permissions {
		names := permission.Names
		if len(names) == 0 {
			names = []string{""}
		}
		for _, name := range names {
			target := path.Join(permission.Kind.String(), name, permission.Subresource)
			if permission.Namespace != "" {
				target += " in " + permission.Namespace
			}
			for _, verb := range permission.Verbs {
				questions = append(questions, &question{description: verb + " " + target, attributes: authorizationv1.ResourceAttributes{
					Verb: verb, Namespace: permission.Namespace, Name: name,
					Group: permission.Kind.Group, Resource: permission.Kind.Plural, Subresource: permission.Subresource,
				}})
			}
		}
	}
	return questions
}
