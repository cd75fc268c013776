package installed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/kube"
)

var endpointSlices = kube.Resource[discoveryv1.EndpointSlice]{Kind: declaration.EndpointSlices}

// maxAliases ends a loop: Serving's placeholder for a new Service is an alias of itself.
const maxAliases = 4

// address follows a host name to the pods behind it, so it works with any ingress or
// channel. settled is true once the address's owner is ready. Before that, the Kubernetes
// Services on the way may not exist yet, and a missing one is not reported.
func (s *survey) address(ctx context.Context, role, host string, settled bool) error {
	if host == "" {
		return nil
	}
	unseen := func(format string, args ...any) {
		if settled {
			s.unseen(Gap{Part: role}, "check it where it runs", format, args...)
		}
	}
	for range maxAliases {
		namespace, name, inCluster := serviceOf(host)
		if !inCluster {
			unseen("%s is not the name of a Kubernetes Service", host)
			return nil
		}
		service, err := s.services.Get(ctx, kube.Services.Kind, namespace, name)
		if err != nil {
			return s.unread(Gap{Part: role}, kube.Services.Kind, namespace, err)
		}
		gap := Gap{Part: fmt.Sprintf("%s, %s/%s,", role, namespace, name), Blocks: true, Fix: s.Kubectl("-n", namespace, "get", "deployments")}
		if service == nil {
			if settled {
				gap.Cause = "is missing"
				s.add(gap)
			}
			return nil
		}
		if service.Spec.Type == corev1.ServiceTypeExternalName {
			host = service.Spec.ExternalName
			continue
		}
		all, err := s.endpoints.List(ctx, endpointSlices.Kind, namespace)
		found := slices.DeleteFunc(slices.Clone(all), func(slice *discoveryv1.EndpointSlice) bool { return slice.Labels[discoveryv1.LabelServiceName] != name })
		switch {
		case err != nil:
			return s.unread(Gap{Part: role}, endpointSlices.Kind, namespace, err)
		case slices.ContainsFunc(found, hasReadyEndpoint):
		case len(service.Spec.Selector) == 0 && len(found) == 0:
			unseen("%s selects no pods, as when a mesh routes it", host)
		default:
			gap.Cause = "has no ready pod"
			s.add(gap)
		}
		return nil
	}
	unseen("%s is an alias that leads to no pods", host)
	return nil
}

// serviceOf reads NAME.NAMESPACE.svc, in any cluster's domain.
func serviceOf(host string) (namespace, name string, ok bool) {
	labels := strings.Split(host, ".")
	if len(labels) < 3 || labels[2] != "svc" || len(validation.IsDNS1123Subdomain(labels[0]+"."+labels[1])) > 0 {
		return "", "", false
	}
	return labels[1], labels[0], true
}

func hasReadyEndpoint(slice *discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, func(endpoint discoveryv1.Endpoint) bool {
		return endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready
	})
}
