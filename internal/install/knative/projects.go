package knative

import "lull.dev/lull/shared/kube"

// BrokerFilter is the Kubernetes Service, beside the ingress's, through which a
// channel-based Broker delivers.
const BrokerFilter = "broker-filter"

// Project is Serving or Eventing, as its own manifests install it.
type Project struct {
	Name, Namespace string
	// Kind is one that it defines.
	Kind kube.Kind
	// Wakers are the Deployments without which no function starts from zero.
	Wakers []string
	// Controllers are those without which no manifest comes into force.
	Controllers []string
}

// Projects are those that lull needs.
func Projects() []Project {
	return []Project{
		{
			Name: "Serving", Namespace: "knative-serving", Kind: Services.Kind,
			Wakers: []string{"activator", "autoscaler"}, Controllers: []string{"controller", "webhook"},
		},
		{
			Name: "Eventing", Namespace: "knative-eventing", Kind: Triggers.Kind,
			Controllers: []string{"eventing-controller", "eventing-webhook"},
		},
	}
}
