package manifests

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/program"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/stored/record"
)

// PrometheusRule is the Prometheus Operator's object.
type PrometheusRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Groups []ruleGroup `json:"groups"`
	} `json:"spec"`
}

type ruleGroup struct {
	Name  string  `json:"name"`
	Rules []alert `json:"rules"`
}

type alert struct {
	Alert       string            `json:"alert"`
	Expr        string            `json:"expr"`
	For         string            `json:"for"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// alerts rest on kube-state-metrics, which reports a Lease while its function
// is at zero.
func (r renderer) alerts(fn config.Resolved) []Object {
	if !r.PrometheusRule {
		return nil
	}
	name, overdue := record.Name(fn.Name), record.OverdueAfter(fn.SweepEvery)
	renewed := fmt.Sprintf(`kube_lease_renew_time{namespace=%q,lease=%q}`, r.Namespace, name)
	page := func(title, expr string, pending time.Duration, summary string) alert {
		return alert{
			Alert: title, Expr: expr, For: fmt.Sprintf("%dm", pending/time.Minute),
			Labels: map[string]string{"severity": "critical", "function": fn.Name},
			Annotations: map[string]string{
				"summary": fn.Name + summary,
				"description": fmt.Sprintf("Run `%[1]s status -n %[2]s` and `%[1]s doctor -n %[2]s`, then follow docs/guides/troubleshoot.md.",
					program.Name(), r.Namespace),
			},
		}
	}
	rule := &PrometheusRule{TypeMeta: typeMeta("monitoring.coreos.com/v1", "PrometheusRule")}
	rule.ObjectMeta = objectMeta(fn.Name, r.Namespace, name)
	tooOld := fmt.Sprintf("time() - max(%s) > %d", renewed, overdue/time.Second)
	rule.Spec.Groups = []ruleGroup{{Name: name, Rules: []alert{
		page("LullSweepOverdue", tooOld, time.Minute, " has not completed a sweep for two periods, and may be missing changes"),
		page("LullNeverSwept", fmt.Sprintf("absent(%s)", renewed), overdue, " has no record of a complete sweep"),
	}}}
	return []Object{rule}
}
