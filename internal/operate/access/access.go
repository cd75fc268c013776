// Package access asks the API server what a ServiceAccount may do.
package access

import (
	"context"
	"path"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"

	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/internal/runtime/authn"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

var reviews = kube.Resource[authorizationv1.SubjectAccessReview]{Kind: kube.Kind{
	Group: authorizationv1.GroupName, Version: "v1", Name: "SubjectAccessReview", Plural: "subjectaccessreviews",
}}

// Need is what a ServiceAccount must be allowed.
type Need struct {
	Namespace, Account string
	Permissions        []function.Permission
}

// question asks whether an account may use one verb on one target.
type question struct {
	namespace, account string
	attributes         authorizationv1.ResourceAttributes
	description        string
}

// Missing lists, sorted, what the account lacks of permissions, each as in
// "patch pods" or "get configmaps/amazon-vpc-cni in kube-system". Events come
// last, since no repair depends on them.
func Missing(ctx context.Context, cluster *kube.Cluster, namespace, account string, permissions []function.Permission) ([]string, error) {
	missing, err := MissingOfEach(ctx, cluster, []Need{{Namespace: namespace, Account: account, Permissions: permissions}})
	if err != nil {
		return nil, err
	}
	return missing[0], nil
}

// MissingOfEach is [Missing] for each need, in order. A question that several needs share is asked once.
func MissingOfEach(ctx context.Context, cluster *kube.Cluster, needs []Need) ([][]string, error) {
	var distinct []question
	indexOf := map[question]int{}
	for _, need := range needs {
		for _, q := range need.questions() {
			if _, known := indexOf[q]; !known {
				indexOf[q] = len(distinct)
				distinct = append(distinct, q)
			}
		}
	}
	allowed, err := bulk.Map(ctx, distinct, func(q question) (bool, error) { return q.ask(ctx, cluster) })
	if err != nil {
		return nil, err
	}
	var missing [][]string
	for _, need := range needs {
		missing = append(missing, describe(slices.DeleteFunc(need.questions(), func(q question) bool { return allowed[indexOf[q]] })))
	}
	return missing, nil
}

func (q question) ask(ctx context.Context, cluster *kube.Cluster) (allowed bool, _ error) {
	review, err := reviews.Create(ctx, cluster.NewClient(kube.Apply), &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               authn.Username(q.namespace, q.account),
		Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + q.namespace, "system:authenticated"},
		ResourceAttributes: &q.attributes,
	}}, "")
	return err == nil && review.Status.Allowed, err
}

func describe(denied []question) []string {
	var others, forEvents []string
	for _, q := range denied {
		if q.attributes.Resource == kube.Events.Plural {
			forEvents = append(forEvents, q.description)
		} else {
			others = append(others, q.description)
		}
	}
	slices.Sort(others)
	slices.Sort(forEvents)
	return slices.Compact(slices.Concat(others, forEvents))
}

func (n Need) questions() (questions []question) {
	for _, permission := range n.Permissions {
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
				attributes := authorizationv1.ResourceAttributes{
					Verb: verb, Namespace: permission.Namespace, Name: name,
					Group: permission.Kind.Group, Resource: permission.Kind.Plural, Subresource: permission.Subresource,
				}
				questions = append(questions, question{n.Namespace, n.Account, attributes, verb + " " + target})
			}
		}
	}
	return questions
}
