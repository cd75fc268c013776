package workloadguard

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/shared/kube"
)

var (
	clusterOperators = kube.Resource[report]{Kind: kube.Kind{
		Group: "config.openshift.io", Version: "v1", Name: "ClusterOperator", Plural: "clusteroperators",
		Custom: true, Optional: true,
	}}
	antreaInstalls = kube.Resource[report]{Kind: kube.Kind{
		Group: "operator.antrea.vmware.com", Version: "v1", Name: "AntreaInstall", Plural: "antreainstalls",
		Namespaced: true, Custom: true, Optional: true,
	}}
)

// target names an object that gets a copy of a guard's conditions.
type target struct {
	kube.Resource[report]
	namespace, name string
}

// targetsOf puts the ClusterOperator first, as the one to inherit from.
func targetsOf(to api.ReportTo) []target {
	return slices.DeleteFunc([]target{
		{clusterOperators, "", to.ClusterOperator},
		{antreaInstalls, to.AntreaInstall.Namespace, to.AntreaInstall.Name},
	}, func(t target) bool { return t.name == "" })
}

func (t target) ref() kube.Ref           { return t.Ref(t.namespace, t.name) }
func (t target) isClusterOperator() bool { return t.Resource == clusterOperators }

// setting is the variable that grants access to a target of this kind.
func (t target) setting() string {
	if t.isClusterOperator() {
		return "WORKLOADGUARD_CLUSTER_OPERATOR"
	}
	return "WORKLOADGUARD_ANTREA_INSTALL"
}

// report is an AntreaInstall or a ClusterOperator.
type report struct {
	metav1.ObjectMeta `json:"metadata"`
	// Spec is never patched. A new ClusterOperator must have an empty one.
	Spec   struct{}     `json:"spec"`
	Status reportStatus `json:"status,omitzero"`
}

type reportStatus struct {
	Conditions     []reportCondition `json:"conditions,omitempty"`
	Versions       []reportVersion   `json:"versions,omitempty"`
	RelatedObjects []relatedObject   `json:"relatedObjects,omitempty"`
}

type relatedObject struct {
	Group     string `json:"group"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

type reportVersion struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// reportCondition writes back someone else's condition exactly as it was read,
// since a patch replaces the whole list.
type reportCondition struct {
	api.Condition
	verbatim json.RawMessage
}

func (c *reportCondition) UnmarshalJSON(data []byte) error {
	c.verbatim = slices.Clone(data)
	return json.Unmarshal(data, &c.Condition)
}

func (c reportCondition) MarshalJSON() ([]byte, error) {
	if c.verbatim != nil {
		return c.verbatim, nil
	}
	return json.Marshal(c.Condition)
}

func (s reportStatus) index(conditionType string) int {
	return slices.IndexFunc(s.Conditions, func(c reportCondition) bool { return c.Type == conditionType })
}

// availability is the target's Available in a form that a guard can store, or nil.
func (s reportStatus) availability() *api.Condition {
	i := s.index(available)
	if i < 0 {
		return nil
	}
	c := s.Conditions[i].Condition
	if !slices.Contains([]metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown}, c.Status) {
		return nil
	}
	c.Reason, c.Message = redact.Clip(c.Reason, api.MaxReason), redact.Clip(c.Message, api.MaxMessage)
	return &c
}

// merged is the target's status with a guard's conditions in it. Drifted is for the guard alone.
func (s reportStatus) merged(stored []api.Condition, now metav1.Time) reportStatus {
	s.Conditions = slices.Clone(s.Conditions)
	for _, conditionType := range []string{available, progressing, degraded} {
		if next := kube.FindCondition(stored, conditionType); next != nil {
			s.set(*next, now)
		}
	}
	if s.index(upgradeable) < 0 {
		s.set(condition(upgradeable, metav1.ConditionTrue, "", nil), now)
	}
	return s
}

func (s *reportStatus) set(next api.Condition, now metav1.Time) {
	i := s.index(next.Type)
	if i < 0 {
		s.Conditions = append(s.Conditions, reportCondition{Condition: kube.WithConditions(nil, now.Time, next)[0]})
		return
	}
	current := s.Conditions[i].Condition
	next = kube.WithConditions([]api.Condition{current}, now.Time, next)[0]
	if next != current && !isInstallers(current) {
		s.Conditions[i] = reportCondition{Condition: next}
	}
}

func isInstallers(c api.Condition) bool {
	return c.Type == degraded && c.Status == metav1.ConditionTrue &&
		!slices.Contains([]string{reasonUnreadable, reasonInvalid, reasonCreateFailed, reasonHung}, c.Reason)
}

// withVersion sets the one version that is ours (WG-15).
func (s reportStatus) withVersion(version string) reportStatus {
	ours := reportVersion{Name: "operator", Version: version}
	s.Versions = slices.Clone(s.Versions)
	if i := slices.IndexFunc(s.Versions, func(v reportVersion) bool { return v.Name == ours.Name }); i >= 0 {
		s.Versions[i] = ours
	} else {
		s.Versions = append(s.Versions, ours)
	}
	return s
}

// withRelated adds objects, and removes none: an installer may have listed them too.
func (s reportStatus) withRelated(objects []relatedObject) reportStatus {
	s.RelatedObjects = slices.Clone(s.RelatedObjects)
	for _, object := range objects {
		if !slices.Contains(s.RelatedObjects, object) {
			s.RelatedObjects = append(s.RelatedObjects, object)
		}
	}
	return s
}
