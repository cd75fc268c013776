// Package authn checks a sender's bearer token against the cluster.
package authn

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/shared/kube"
)

// TokenReviews asks the API server whose a token is. It stores nothing.
var TokenReviews = kube.Resource[authenticationv1.TokenReview]{Kind: kube.Kind{
	Group: authenticationv1.GroupName, Version: "v1", Name: "TokenReview", Plural: "tokenreviews",
}}

const (
	// trustFor is how long an admitted token is admitted again unasked, and so
	// how long it outlives its account.
	trustFor      = 10 * time.Second
	maxTokenBytes = 16 << 10
)

// Username is what the API server calls a ServiceAccount.
func Username(namespace, account string) string {
	return "system:serviceaccount:" + namespace + ":" + account
}

// Authenticator admits tokens made for one audience, from some accounts.
type Authenticator struct {
	cluster  *kube.Cluster
	audience string
	allowed  []string
	// triggersIn are the namespaces that were given with Declared.
	triggersIn []string
	admitted   *cache.LRUExpireCache
}

// New makes an authenticator for accounts given as namespace/name.
func New(cluster *kube.Cluster, audience string, accounts []string) (*Authenticator, error) {
	a := &Authenticator{cluster: cluster, audience: audience, admitted: cache.NewLRUExpireCache(64)}
	for _, account := range accounts {
		namespace, name, _ := strings.Cut(account, "/")
		if namespace == "" || name == "" {
			return nil, fmt.Errorf("%.80q is not a ServiceAccount as namespace/name", account)
		}
		if name == Declared {
			a.triggersIn = append(a.triggersIn, namespace)
		} else {
			a.allowed = append(a.allowed, Username(namespace, name))
		}
	}
	return a, nil
}

// Admit checks an Authorization header. If the cluster cannot be asked, the
// sender is refused, and may try again.
func (a *Authenticator) Admit(ctx context.Context, authorization string) error {
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" || len(token) > maxTokenBytes {
		return &receiver.Refusal{Status: http.StatusUnauthorized, Cause: "send a ServiceAccount's token for the audience " + a.audience}
	}
	digest := sha256.Sum256([]byte(token))
	if _, known := a.admitted.Get(digest); known {
		return nil
	}
	review, err := TokenReviews.Create(ctx, a.cluster.NewClient(kube.Apply), &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{a.audience}},
	}, "")
	switch {
	case err != nil:
		return fmt.Errorf("cannot check the sender: %w", err)
	// An authenticator that knows no audiences answers with none.
	case !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, a.audience):
		return &receiver.Refusal{Status: http.StatusUnauthorized, Cause: "the sender's credentials are not valid for the audience " + a.audience}
	}
	if err := a.authorize(ctx, review.Status.User.Username); err != nil {
		return err
	}
	a.admitted.Add(digest, true, trustFor)
	return nil
}

func (a *Authenticator) authorize(ctx context.Context, user string) error {
	if slices.Contains(a.allowed, user) {
		return nil
	}
	for _, namespace := range a.triggersIn {
		isTrigger, err := a.isTrigger(ctx, namespace, user)
		if err != nil {
			return fmt.Errorf("cannot check the sender: %w", err)
		}
		if isTrigger {
			return nil
		}
	}
	return &receiver.Refusal{Status: http.StatusForbidden, Cause: user + " may not send events here: add it to authentication.accounts"}
}
