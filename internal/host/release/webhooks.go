package release

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/stored/declaration"
)

// Webhooks are those in the manifests that the Deployment's pod serves.
type Webhooks struct {
	Services []declaration.Webhook
	// Mutating and Validating name the configurations that have one, and Converted the CRDs.
	Mutating, Validating, Converted []string
	// Configurations has each admission webhook by itself, under the name of its configuration.
	Configurations []declaration.WebhookConfiguration
}

// converted is the part of a CRD that names its conversion webhook.
type converted struct {
	Spec struct {
		Conversion struct {
			Webhook struct {
				ClientConfig admissionv1.WebhookClientConfig `json:"clientConfig"`
			} `json:"webhook"`
		} `json:"conversion"`
	} `json:"spec"`
}

// Webhooks finds the webhooks whose Service, in the manifests, selects the Deployment's pod.
func (r *Release) Webhooks() (found Webhooks, _ error) {
	services, err := Beside[corev1.Service](r, "", "Service")
	if err != nil {
		return found, err
	}
	for _, object := range r.Objects {
		hooks, names, err := found.hooksOf(object)
		if err != nil {
			return found, err
		}
		for _, hook := range hooks {
			webhook, err := r.served(hook.ClientConfig.Service, services)
			i := slices.IndexFunc(found.Services, func(other declaration.Webhook) bool { return other.Service == webhook.Service })
			switch {
			case err != nil:
				return found, fmt.Errorf("%s: %w", object.Position, err)
			case webhook.Service == "":
				continue
			case i < 0:
				found.Services = append(found.Services, webhook)
			case found.Services[i] != webhook:
				return found, fmt.Errorf("%s: the Service %q serves webhooks on two ports, and lull tells calls apart by the Service's name: give each port a Service",
					object.Position, webhook.Service)
			}
			*names = appendNew(*names, object.GetName())
			if names != &found.Converted {
				found.Configurations = append(found.Configurations, declaration.WebhookConfiguration{
					ObjectMeta: metav1.ObjectMeta{Name: object.GetName()}, Webhooks: []admissionv1.ValidatingWebhook{hook},
				})
			}
		}
	}
	return found, nil
}

// hooksOf gives an object's webhooks, and the list that its name belongs in.
func (w *Webhooks) hooksOf(object objectfile.Object) ([]admissionv1.ValidatingWebhook, *[]string, error) {
	names := &w.Mutating
	switch object.GetKind() {
	case "CustomResourceDefinition":
		crd, err := objectfile.Decode[converted](object)
		return []admissionv1.ValidatingWebhook{{ClientConfig: crd.Spec.Conversion.Webhook.ClientConfig}}, &w.Converted, err
	case "ValidatingWebhookConfiguration":
		names = &w.Validating
	case "MutatingWebhookConfiguration":
	default:
		return nil, nil, nil
	}
	configuration, err := objectfile.Decode[declaration.WebhookConfiguration](object)
	return configuration.Webhooks, names, err
}

// served finds the port of the operator's pod to which a webhook's Service leads. It gives the zero Webhook if the Service is not
// the operator's.
func (r *Release) served(to *admissionv1.ServiceReference, services []corev1.Service) (none declaration.Webhook, _ error) {
	template := r.Deployment.Spec.Template
	at := slices.IndexFunc(services, func(service corev1.Service) bool {
		return to != nil && to.Namespace == r.Namespace() && to.Name == service.Name && Selects(service, template.Labels)
	})
	if at < 0 {
		return none, nil
	}
	number := int32(443)
	if to.Port != nil {
		number = *to.Port
	}
	ports := services[at].Spec.Ports
	at = slices.IndexFunc(ports, func(port corev1.ServicePort) bool { return port.Port == number })
	if at < 0 {
		return none, fmt.Errorf("the Service %q has no port %d", to.Name, number)
	}
	webhook := declaration.Webhook{Service: to.Name, PortName: ports[at].Name, Target: number}
	switch target := ports[at].TargetPort; {
	case target.Type == intstr.String:
		for _, container := range template.Spec.Containers {
			if i := slices.IndexFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.Name == target.StrVal }); i >= 0 {
				webhook.Target = container.Ports[i].ContainerPort
				return webhook, nil
			}
		}
		return none, fmt.Errorf("the Service %q leads to the port %q, which the Deployment does not have", to.Name, target.StrVal)
	case target.IntVal != 0:
		webhook.Target = target.IntVal
	}
	return webhook, nil
}

// Selects reports whether a Service leads to a pod with these labels.
func Selects(service corev1.Service, pod map[string]string) bool {
	return len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod))
}
