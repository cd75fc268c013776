package declaration_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func operator() declaration.Declaration {
	return declaration.Declaration{
		Name: "sites", Summary: "An operator", Mode: kube.Apply, Source: declaration.Quiet, SweepEvery: 6 * time.Hour, Revision: "5d1e",
		Operator: &declaration.Operator{
			Namespace: "sites-system", Account: "manager", Deployment: "sites-manager", Selector: "app=sites",
			MaxSleep: metav1.Duration{Duration: time.Hour},
			Narrowings: []declaration.Narrowing{{
				Group: "apps", Resource: "deployments", Selector: "app=web", FieldSelector: "metadata.name!=b",
				Fields: []string{"spec"}, OwnedBy: metav1.GroupKind{Group: "example.com", Kind: "Site"},
			}},
			Webhooks: []declaration.Webhook{{Service: "hooks", PortName: "https", Target: 9443}}, SourceRole: "lull-sites-source",
			Mutating: []string{"defaults"}, Validating: []string{"checks"}, Converted: []string{"sites.example.com"},
		},
		Permissions: []function.Permission{
			{Kind: kube.Kind{Group: "apps", Plural: "*"}, Verbs: []string{"*"}, Namespace: "shop"},
			{Kind: kube.Kind{Plural: "secrets"}, Verbs: []string{"list", "watch"}, Names: []string{"token"}},
			{Kind: kube.Kind{Plural: "nodes"}, Verbs: []string{"get"}},
		},
	}
}

func TestTheStoredFormatOfAnOperator(t *testing.T) {
	golden, err := os.ReadFile("testdata/operator-v1.yaml")
	require.NoError(t, err)
	var stored corev1.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict(golden, &stored))
	require.Equal(t, &stored, encode(t, operator()))

	read, err := declaration.Decode(&stored)
	require.NoError(t, err)
	require.Equal(t, operator(), read)
}

func TestAnOperatorMayWatchWhatItsRolesAllow(t *testing.T) {
	d := operator()
	for watch, may := range map[record.Watch]bool{
		{Group: "apps", Resource: "deployments", Namespaced: true, Namespace: "shop"}:  true,
		{Group: "apps", Resource: "deployments", Namespaced: true, Namespace: "other"}: false,
		{Group: "apps", Resource: "deployments", Namespaced: true}:                     false,
		// The source would leave the namespace out.
		{Group: "apps", Resource: "deployments", Namespace: "shop"}:  false,
		{Resource: "secrets", FieldSelector: "metadata.name=token"}:  true,
		{Resource: "secrets", FieldSelector: "metadata.name!=token"}: false,
		{Resource: "secrets"}: false,
		{Resource: "nodes"}:   false,
		{Resource: "pods", Namespaced: true, Namespace: "sites-system"}: true,
		{Resource: "pods", Namespaced: true}:                            false,
	} {
		require.Equal(t, may, d.Operator.MayWatch(d.Permissions, watch), "%+v", watch)
	}
}
