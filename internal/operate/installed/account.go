package installed

import (
	"cmp"
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/runtime/authn"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

var (
	selfReviews = kube.Resource[authenticationv1.SelfSubjectReview]{Kind: kube.Kind{
		Group: authenticationv1.GroupName, Version: "v1", Name: "SelfSubjectReview", Plural: "selfsubjectreviews",
	}}
	selfAccessReviews = kube.Resource[authorizationv1.SelfSubjectAccessReview]{Kind: kube.Kind{
		Group: authorizationv1.GroupName, Version: "v1", Name: "SelfSubjectAccessReview", Plural: "selfsubjectaccessreviews",
	}}
)

// asAccount connects as an installed function's ServiceAccount, so that the RBAC and
// the policies that confine it hold for a command too. already is true if the command runs
// with that account's own token, as it does in the function's CronJob.
func (c Connection) asAccount(ctx context.Context, name string, deployed Deployed) (_ Connection, already bool, _ error) {
	account := record.Name(name)
	if deployed.Service != nil {
		account = cmp.Or(deployed.Service.Spec.Template.Spec.ServiceAccountName, "default")
	}
	user, asker := authn.Username(c.Namespace, account), c.Cluster.NewClient(kube.Apply)
	self, err := selfReviews.Create(ctx, asker, &authenticationv1.SelfSubjectReview{}, "")
	if err != nil || self.Status.UserInfo.Username == user {
		return c, err == nil && c.Config.Impersonate.UserName == "", err
	}
	// Impersonations do not nest: the server would check the real user, and not the one named
	// by --as. So ask first whether that one may impersonate the account.
	review, err := selfAccessReviews.Create(ctx, asker, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "impersonate", Resource: "serviceaccounts", Namespace: c.Namespace, Name: account},
	}}, "")
	if err != nil {
		return c, false, err
	}
	if !review.Status.Allowed {
		return c, false, fmt.Errorf("%s writes only as the ServiceAccount %s/%s, which you may not impersonate: "+
			"ask for that right, or send to its Service with event or replay and --url", name, c.Namespace, account)
	}
	c.Config = rest.CopyConfig(c.Config)
	c.Config.Impersonate = rest.ImpersonationConfig{UserName: user}
	c.Cluster, err = kube.Connect(c.Config, c.Concurrency)
	return c, false, err
}
