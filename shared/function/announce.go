package function

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/shared/kube"
)

// Announcement is a Kubernetes Event that does not repeat.
type Announcement struct {
	// Kind and About are the object that the Event is shown on.
	Kind  kube.Kind
	About metav1.Object
	// From is the function's name.
	From string
	// Warning is the Event's type. [Pass.Warn] sets it.
	Warning         bool
	Reason, Message string
	// Topic tells apart Events with the same object and reason.
	Topic string
}

// Announce records the Event once: its name follows from the object's UID, the
// reason and the topic, until the cluster expires it. A failure is only logged.
// It needs get and create on events in the object's namespace, which for a
// cluster-scoped object is "default".
func (p *Pass) Announce(ctx context.Context, client *kube.Client, a Announcement) {
	a.Message = client.Secrets().Text(a.Message)
	event := a.event(metav1.NewTime(p.Now()))
	// Without this read, a plan would list the Event for ever.
	existing, err := kube.Events.Metadata().Get(ctx, client, event.Namespace, event.Name)
	// If only the read failed, the name still keeps the Event from repeating.
	if (err == nil && existing == nil) || failure.IsTransient(err) {
		_, err = kube.Events.Create(ctx, client, event, a.Reason+": "+a.Message)
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		p.Log.WarnContext(ctx, "could not record an Event", "reason", a.Reason, "error", err)
	}
}

func (a Announcement) event(now metav1.Time) *corev1.Event {
	identity := sha256.Sum256([]byte(strings.Join([]string{string(a.About.GetUID()), a.Reason, a.Topic}, "\x00")))
	eventType := corev1.EventTypeNormal
	if a.Warning {
		eventType = corev1.EventTypeWarning
	}
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Name:      fmt.Sprintf("lull-%s.%x", a.From, identity[:10]),
			Namespace: cmp.Or(a.About.GetNamespace(), metav1.NamespaceDefault),
			Labels:    map[string]string{ownership.PartOfLabel: ownership.PartOf},
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: a.Kind.APIVersion(), Kind: a.Kind.Name,
			Namespace: a.About.GetNamespace(), Name: a.About.GetName(), UID: a.About.GetUID(),
		},
		Type: eventType, Reason: a.Reason, Message: a.Message,
		Source:         corev1.EventSource{Component: "lull-" + a.From},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}
