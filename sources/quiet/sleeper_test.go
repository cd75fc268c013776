package quiet_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// declareOperator declares one that may watch the scene's ConfigMaps, and has swept.
func (s *scene) declareOperator() {
	d := declared("f")
	d.Revision, d.Operator = "first", &declaration.Operator{Namespace: s.id, Deployment: "manager", Selector: "app=manager"}
	d.Permissions = []function.Permission{{Kind: kube.ConfigMaps.Kind, Verbs: []string{"list", "watch"}, Namespace: s.id}}
	s.declare(d)
}

// putAsleep records that the operator has seen a kind up to now.
func (s *scene) putAsleep(kind kube.Kind, held string) {
	now, err := s.Dynamic(kube.ConfigMaps.Kind, s.id).List(s.Context(), metav1.ListOptions{})
	require.NoError(s, err)
	stored, err := record.Read(s.Context(), s.Admin, s.id, "f")
	require.NoError(s, err)
	require.NoError(s, stored.Update(s.Context(), s.Admin, func(r *record.Record) {
		r.SweptBy, r.Operator = "first", &record.Operator{Asleep: true, Held: held, Watches: record.Watches{{
			Group: kind.Group, Version: kind.Version, Resource: kind.Plural, Kind: kind.Name, Namespaced: true,
			Namespace: s.id, Selector: s.selector, Seen: now.GetResourceVersion(),
		}}}
	}))
}

func TestAnOperatorHearsOfAChangeThatCameBeforeTheSource(t *testing.T) {
	s := newDeclaredScene(t)
	s.declareOperator()
	s.create(kube.ConfigMaps.Kind, "seen", "")
	s.putAsleep(kube.ConfigMaps.Kind, "")
	s.create(kube.ConfigMaps.Kind, "first", "")
	s.create(kube.ConfigMaps.Kind, "second", "")
	s.start()
	require.NotEmpty(t, s.expect("f", "add ConfigMap first")[0].Version)
}

func TestAWatchOfOneNameNeedsNoRightToOthers(t *testing.T) {
	s := newDeclaredScene(t)
	nodes := function.Permission{Kind: kube.Nodes.Kind, Verbs: []string{"list", "watch"}, Names: []string{s.id}}
	s.connectAs(s.Account(t, append(declaration.SourcePermissions(s.id), nodes)))
	d := declared("f")
	d.Revision, d.Operator, d.Permissions = "first", &declaration.Operator{Namespace: s.id}, []function.Permission{nodes}
	s.declare(d)
	watches := record.Watches{{Version: "v1", Resource: "nodes", Kind: "Node", FieldSelector: "metadata.name=" + s.id}}
	stored, err := record.Read(s.Context(), s.Admin, s.id, "f")
	require.NoError(t, err)
	require.NoError(t, stored.Update(s.Context(), s.Admin, func(r *record.Record) { r.SweptBy, r.Operator = "first", &record.Operator{Watches: watches} }))
	s.start()
	s.until("it is followed", func() bool { return s.take("f", 1)[0].Follows == watches.Digest() })
}

func TestAnOperatorIsNotToldOfWhatItMayNotWatch(t *testing.T) {
	s := newDeclaredScene(t)
	s.declareOperator()
	s.putAsleep(kube.Kind{Version: "v1", Name: "Secret", Plural: "secrets"}, "")
	s.create(kube.Kind{Version: "v1", Name: "Secret", Plural: "secrets", Namespaced: true}, "hidden", "")
	s.start()
	require.Empty(t, s.expect("f", "sweep")[0].Follows, "its sleep ends, and it is not followed")
}

func TestAHeldOperatorIsNotPingedForARefusal(t *testing.T) {
	s := newDeclaredScene(t)
	s.declareOperator()
	s.putAsleep(kube.Kind{Version: "v9", Name: "Pod", Plural: "pods"}, "its Deployment has a pod")
	s.start()
	s.until("the watch is refused", func() bool { return s.logged("the kind is not installed") > 0 })
	s.putAsleep(kube.Pods.Kind, "its Deployment has a pod")
	s.createPod("manager", "n1")
	s.expect("f", "add Pod manager")
}
