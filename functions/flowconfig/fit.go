package flowconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// misfit warns if the node could not take its wanted pod even when empty (FC-19).
// What other pods hold, taints and affinities are left to the scheduler.
func (p policy) misfit(seen observation, c claim) []warning {
	var causes []string
	requests := p.template.requests(c)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		request := requests[name]
		allocatable, listed := seen.node.allocatable.of(name)
		// A kubelet lists every built-in resource that it accounts for, even at 0.
		if (listed || isExtended(name)) && request.Cmp(allocatable) > 0 {
			causes = append(causes, fmt.Sprintf("it requests %s of %s, and %s is allocatable", &request, name, &allocatable))
		}
	}
	for _, key := range seen.node.unmatched {
		causes = append(causes, fmt.Sprintf("it selects %s=%s, which the node lacks", key, p.template.spec.NodeSelector[key]))
	}
	if len(causes) == 0 {
		return nil
	}
	return []warning{podDoesNotFit(c.owner, seen.name, strings.Join(causes, "; "))}
}

// requests is the least that a pod for this claim asks of its node.
func (t podTemplate) requests(c claim) corev1.ResourceList {
	total := corev1.ResourceList{}
	for _, container := range t.spec.Containers {
		requests := requestsOf(container)
		if container.Name == uftContainer {
			requests[c.owner.pool()] = c.quantity()
		}
		for name, request := range requests {
			sum := total[name]
			sum.Add(request)
			total[name] = sum
		}
	}
	for _, container := range t.spec.InitContainers {
		for name, request := range requestsOf(container) {
			if request.Cmp(total[name]) > 0 {
				total[name] = request
			}
		}
	}
	return total
}

// mentions reports whether any container has a request or a limit of this name.
func (t podTemplate) mentions(name corev1.ResourceName) bool {
	has := func(container corev1.Container) bool {
		_, requested := container.Resources.Requests[name]
		_, limited := container.Resources.Limits[name]
		return requested || limited
	}
	return slices.ContainsFunc(t.spec.Containers, has) || slices.ContainsFunc(t.spec.InitContainers, has)
}

// requestsOf takes a limit for a missing request, as the API server does.
func requestsOf(container corev1.Container) corev1.ResourceList {
	resources := container.Resources.DeepCopy()
	requests := corev1.ResourceList{}
	maps.Copy(requests, resources.Limits)
	maps.Copy(requests, resources.Requests)
	return requests
}

// selectorKeys are the node labels that every pod selects, in order.
func (t podTemplate) selectorKeys() []string {
	keys := slices.Sorted(maps.Keys(t.spec.NodeSelector))
	return slices.DeleteFunc(keys, func(key string) bool { return key == hostnameLabel })
}
