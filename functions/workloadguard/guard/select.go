// Package guard drafts a WorkloadGuard from live workloads, for `lull guard`.
package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/kube"
)

// Selection is the live workloads to make a guard for, and the guard's name.
type Selection struct {
	name, namespace string
	workloads       []selected
}

type selected struct {
	kind kube.Kind
	name string
}

// Select reads arguments such as ds/NAME, in any of kubectl's spellings. An
// empty name stands for the first workload's.
func Select(name, namespace string, arguments []string) (Selection, error) {
	s := Selection{namespace: namespace}
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return s, fmt.Errorf("%q cannot be the name of a namespace", namespace)
	}
	for _, argument := range arguments {
		spelling, workload, _ := strings.Cut(argument, "/")
		kind, known := kindSpelt(spelling)
		if !known {
			return s, fmt.Errorf("%q is not daemonset/NAME or deployment/NAME", argument)
		}
		if len(validation.IsDNS1123Subdomain(workload)) > 0 {
			return s, fmt.Errorf("%q names no %s: write %s/NAME, with NAME in lower case", argument, kind.Name, spelling)
		}
		if !slices.Contains(s.workloads, selected{kind, workload}) {
			s.workloads = append(s.workloads, selected{kind, workload})
		}
	}
	if len(s.workloads) == 0 || len(s.workloads) > api.MaxWorkloads {
		return s, fmt.Errorf("a guard holds 1 to %d workloads, not %d", api.MaxWorkloads, len(s.workloads))
	}
	s.name = cmp.Or(name, s.workloads[0].name)
	return s, CheckName(s.name)
}

func kindSpelt(spelling string) (kube.Kind, bool) {
	resource, group, qualified := strings.Cut(strings.ToLower(spelling), ".")
	inApps := !qualified || group == "apps" || group == "v1.apps"
	switch resource {
	case "ds", "daemonset", "daemonsets":
		return kube.DaemonSets.Kind, inApps
	case "deploy", "deployment", "deployments":
		return kube.Deployments.Kind, inApps
	}
	return kube.Kind{}, false
}
