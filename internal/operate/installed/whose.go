package installed

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// witnessFor reports whether several installs can have objects of a kind side by side. If so,
// it gives the kind that says whose an object is: a role's binding names an install's account,
// as does an admission policy. The witness has the same name as the object.
func witnessFor(kind kube.Kind) (_ kube.Kind, shared bool) {
	switch kind {
	case clusterRoles, clusterRoleBindings:
		return clusterRoleBindings, true
	case roles, roleBindings:
		return roleBindings, true
	case policies, policyBindings:
		return policies, true
	}
	return kube.Kind{}, false
}

// witness is a role's binding, or an admission policy.
type witness struct {
	metav1.ObjectMeta `json:"metadata"`
	Subjects          []rbacv1.Subject `json:"subjects"`
	Spec              struct {
		MatchConditions []admissionv1.MatchCondition `json:"matchConditions"`
	} `json:"spec"`
}

var accountInPolicy = regexp.MustCompile(`'system:serviceaccount:([a-z0-9-]+):`)

// install is the namespace of the account of lull's that it grants to or confines, if any.
func (w *witness) install() string {
	for _, subject := range w.Subjects {
		// An operator's own account is in its own namespace.
		if subject.Kind == rbacv1.ServiceAccountKind && strings.HasPrefix(subject.Name, record.Name("")) {
			return subject.Namespace
		}
	}
	for _, condition := range w.Spec.MatchConditions {
		if match := accountInPolicy.FindStringSubmatch(condition.Expression); match != nil {
			return match[1]
		}
	}
	return ""
}

// withoutOtherInstalls keeps the objects that are this install's. It goes by the account that
// the witness names, and only then by the install label, which release 603d3f5 did not write and
// an overlay does not update. An object with neither is ours if no other namespace has its function.
func (c Connection) withoutOtherInstalls(ctx context.Context, objects []Owned, witnesses kube.Kind, selector string) ([]Owned, error) {
	found, err := kube.Resource[witness]{Kind: witnesses}.List(ctx, c.Reader(), kube.Query{Labels: selector})
	if err != nil {
		return nil, err
	}
	var ours []Owned
	for _, object := range objects {
		install := object.Labels[manifests.InstallLabel]
		if at := slices.IndexFunc(found, func(w *witness) bool { return w.Namespace == object.Namespace && w.Name == object.Name }); at >= 0 {
			install = cmp.Or(found[at].install(), install)
		}
		isOurs := install == c.Namespace
		if install == "" {
			others, err := c.elsewhere(ctx, object.Labels[record.NameLabel])
			if err != nil {
				return nil, err
			}
			isOurs = len(others) == 0
		}
		if isOurs {
			ours = append(ours, object)
		}
	}
	return ours, nil
}

// Twin is the same function, as another namespace has it.
type Twin struct {
	Name, Namespace string
	Deployed
}

// ApplyingTwins are the named functions' installs in other namespaces that are not known to only plan.
func (c Connection) ApplyingTwins(ctx context.Context, names ...string) ([]Twin, error) {
	if len(names) == 0 {
		return nil, nil
	}
	accounts, err := c.accountsElsewhere(ctx, names...)
	if err != nil {
		return nil, err
	}
	var twins []Twin
	for _, account := range accounts {
		name := account.Labels[record.NameLabel]
		// With stock sources a function has two accounts.
		if !slices.ContainsFunc(twins, func(twin Twin) bool { return twin.Name == name && twin.Namespace == account.Namespace }) {
			twins = append(twins, Twin{Name: name, Namespace: account.Namespace})
		}
	}
	twins, err = bulk.Map(ctx, twins, func(twin Twin) (_ Twin, err error) {
		other := c
		other.Namespace = twin.Namespace
		twin.Deployed, err = other.deployed(ctx, twin.Name)
		return twin, err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(twins, func(twin Twin) bool { return (!twin.Exists() && twin.forbidden == nil) || twin.Mode() == kube.Plan }), nil
}
