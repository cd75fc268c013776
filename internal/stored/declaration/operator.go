package declaration

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Operator is what is declared of a program that lull runs whole. Its watches are
// not declared: they are learnt at each wake, and kept in its record.
type Operator struct {
	// Namespace is where its Knative Service and its account are.
	Namespace string `json:"namespace"`
	// Account is its ServiceAccount there.
	Account string `json:"account"`
	// Deployment is the user's own, if there is one, and Selector selects its pods.
	Deployment string `json:"deployment,omitempty"`
	Selector   string `json:"selector,omitempty"`
	// MaxSleep, if set, lets it sleep for so long though its timers cannot be seen.
	MaxSleep   metav1.Duration `json:"maxSleep,omitzero"`
	Narrowings []Narrowing     `json:"narrowings,omitempty"`
	// Webhooks are the Services in Namespace through which the API server calls it.
	Webhooks []Webhook `json:"webhooks,omitempty"`
	// Mutating and Validating name the webhook configurations that lead to those, and Converted the CRDs that do.
	Mutating   []string `json:"mutating,omitempty"`
	Validating []string `json:"validating,omitempty"`
	Converted  []string `json:"converted,omitempty"`
	// SourceRole is the source's Role in Namespace. It owns the Services' EndpointSlices, so that they go when the function's manifests do.
	SourceRole string `json:"sourceRole,omitempty"`
}

// DeployedPods selects the pods of the user's Deployment, and none of Knative's.
func (o Operator) DeployedPods() string { return o.Selector + ",!" + KnativeServiceLabel }

// Narrowing keeps some changes of one resource from waking an operator.
type Narrowing struct {
	Group         string   `json:"group,omitempty"`
	Resource      string   `json:"resource"`
	Selector      string   `json:"selector,omitempty"`
	FieldSelector string   `json:"fieldSelector,omitempty"`
	Fields        []string `json:"fields,omitempty"`
	// OwnedBy is a kind, with its group.
	OwnedBy metav1.GroupKind `json:"ownedBy,omitzero"`
}

// NarrowingOf gives the narrowing of a resource, if it has one.
func (o Operator) NarrowingOf(group, resource string) (Narrowing, bool) {
	i := slices.IndexFunc(o.Narrowings, func(n Narrowing) bool { return n.Group == group && n.Resource == resource })
	if i < 0 {
		return Narrowing{}, false
	}
	return o.Narrowings[i], true
}

// Waking gives the changes to one of the operator's own watches that wake it.
func (o Operator) Waking(learnt record.Watch) function.Watch {
	n, _ := o.NarrowingOf(learnt.Group, learnt.Resource)
	watch := function.Watch{
		Kind: learnt.Of(), On: []function.Action{function.Add, function.Update, function.Delete}, Fields: []string{function.AnyChange},
		Selector: both(learnt.Selector, n.Selector), FieldSelector: both(learnt.FieldSelector, n.FieldSelector),
		OwnedBy: kube.Kind{Group: n.OwnedBy.Group, Name: n.OwnedBy.Kind},
	}
	if learnt.Namespace != "" {
		watch.Namespaces = []string{learnt.Namespace}
	}
	if name := nameOf(learnt); name != "" {
		// A role may allow a watch of one name alone.
		watch.Names = []string{name}
	}
	if len(n.Fields) > 0 {
		// A finalizer would otherwise hold its object until the next sweep.
		watch.Fields = append(slices.Clone(n.Fields), "metadata.deletionTimestamp", "metadata.labels", "metadata.ownerReferences")
	}
	return watch
}

// nameOf gives the one name that a watch selects, or "".
func nameOf(watch record.Watch) (name string) {
	if selector, err := fields.ParseSelector(watch.FieldSelector); err == nil {
		name, _ = selector.RequiresExactMatch("metadata.name")
	}
	return name
}

func both(a, b string) string { return strings.Trim(a+","+strings.TrimSpace(b), ",") }

// CheckLearnt refuses watches that the source must not be asked for. The operator's
// own account can write them.
func CheckLearnt(watches record.Watches) error {
	if len(watches) > MaxRequests {
		return fmt.Errorf("it has %d watches, and the source follows at most %d", len(watches), MaxRequests)
	}
	for _, watch := range watches {
		if !isKind(watch.Of()) {
			return fmt.Errorf("%.80q cannot be a kind", watch.Of())
		}
	}
	return nil
}

// MayWatch reports whether a learnt watch is within the operator's own permissions, or is one that lull
// adds. The source may read more, and its events would name what it found.
func (o Operator) MayWatch(permissions []function.Permission, watch record.Watch) bool {
	namespace := ""
	if watch.Namespaced {
		namespace = watch.Namespace
	}
	if o.Selector != "" && watch.Group == "" && watch.Resource == kube.Pods.Plural && namespace == o.Namespace {
		return true
	}
	if watch.Seen = ""; slices.Contains(o.WebhookWatches(), watch) {
		return true
	}
	name := nameOf(watch)
	has := func(wanted string, granted ...string) bool {
		return slices.Contains(granted, wanted) || slices.Contains(granted, "*")
	}
	return slices.ContainsFunc(permissions, func(p function.Permission) bool {
		return has("watch", p.Verbs...) && has(watch.Group, p.Kind.Group) && has(watch.Resource, p.Kind.Plural) && p.Subresource == "" &&
			(p.Namespace == "" || p.Namespace == namespace) && (len(p.Names) == 0 || slices.Contains(p.Names, name))
	})
}

func (o Operator) validate(source Source) error {
	switch {
	case source != Quiet:
		return errors.New("an operator needs the quiet source, which follows its watches and keeps it awake while it works")
	case !isLabel(o.Namespace):
		return fmt.Errorf("%.80q cannot be the name of a namespace", o.Namespace)
	case o.MaxSleep.Duration < 0:
		return errors.New("its maxSleep is negative")
	}
	if _, err := labels.Parse(o.Selector); err != nil {
		return fmt.Errorf("the selector of its Deployment: %w", err)
	}
	if len(o.Webhooks) > 0 && (o.Selector == "" || o.SourceRole == "") {
		return errors.New("an operator with webhooks needs its Deployment and the source's Role")
	}
	for _, webhook := range o.Webhooks {
		if !isLabel(webhook.Service) || (webhook.PortName != "" && !isLabel(webhook.PortName)) || webhook.Target < 1 || webhook.Target > math.MaxUint16 {
			return fmt.Errorf("port %d of the Service %.80q cannot serve webhooks", webhook.Target, webhook.Service)
		}
	}
	for _, n := range o.Narrowings {
		watch := o.Waking(record.Watch{Group: n.Group, Version: "v1", Resource: n.Resource, Kind: "Any"})
		if err := ValidateWatch(watch); err != nil {
			return fmt.Errorf("watch on %s: %w", watch.Kind, err)
		}
	}
	return nil
}
