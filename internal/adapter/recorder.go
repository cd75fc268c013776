package adapter

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	eventsv1client "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/reference"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// controller-runtime's recorders write later, from a goroutine of their own, when
// the process may be gone or a plan may have ended. These write at once. Each uses
// the API group of the one that it replaces, which is the one that the role allows.

const (
	eventTimeout = 5 * time.Second
	// An Event that is recorded again within this time is not made anew.
	eventPeriod = 10 * time.Minute
	// maxNoteBytes is the server's limit.
	maxNoteBytes = 1024
)

// recordingManager is generic because the type that GetEventRecorder returns
// differs between releases of controller-runtime.
type recordingManager[Recorder any] struct{ *sleepingManager }

// withRecorders takes the real method only for its type.
func withRecorders[Recorder any](m *sleepingManager, _ func(string) Recorder) manager.Manager {
	return any(recordingManager[Recorder]{m}).(manager.Manager)
}

// GetEventRecorder gives a recorder for the group events.k8s.io.
func (m recordingManager[Recorder]) GetEventRecorder(name string) Recorder {
	return any(recorder{manager: m.sleepingManager, name: name}).(Recorder)
}

// GetEventRecorderFor gives a recorder for the core group.
func (m *sleepingManager) GetEventRecorderFor(name string) record.EventRecorder {
	return coreRecorder{recorder{manager: m, name: name}}
}

type recorder struct {
	manager *sleepingManager
	name    string
}

func (r recorder) Eventf(regarding, related runtime.Object, eventType, reason, action, note string, args ...any) {
	r.AnnotatedEventf(regarding, related, nil, eventType, reason, action, note, args...)
}

func (r recorder) AnnotatedEventf(
	regarding, related runtime.Object, annotations map[string]string, eventType, reason, action, note string, args ...any,
) {
	note = fmt.Sprintf(note, args...)
	note = strings.ToValidUTF8(note[:min(len(note), maxNoteBytes)], "")
	r.record(regarding, reason, note, func(ctx context.Context, meta metav1.ObjectMeta, about corev1.ObjectReference) error {
		meta.Annotations = annotations
		event := &eventsv1.Event{
			ObjectMeta: meta, Regarding: about, Type: eventType, Reason: reason, Action: action, Note: note,
			EventTime: metav1.NowMicro(), ReportingController: r.name, ReportingInstance: "lull-" + r.manager.settings.Functions,
		}
		if related != nil {
			event.Related, _ = reference.GetReference(r.manager.GetScheme(), related) // The Event is of use without it.
		}
		client, err := eventsv1client.NewForConfigAndClient(r.manager.GetConfig(), r.manager.GetHTTPClient())
		if err != nil {
			return err
		}
		_, err = client.Events(meta.Namespace).Create(ctx, event, metav1.CreateOptions{})
		return err
	})
}

// record names the Event after what it says, so that a reconciler which says the
// same on every pass does not fill the cluster. A failure is only logged.
func (r recorder) record(
	object runtime.Object, reason, message string, create func(context.Context, metav1.ObjectMeta, corev1.ObjectReference) error,
) {
	about, err := reference.GetReference(r.manager.GetScheme(), object)
	if err == nil {
		identity := sha256.Sum256(fmt.Appendln(nil, r.name, about.UID, about.Name, reason, message, time.Now().Truncate(eventPeriod).Unix()))
		meta := metav1.ObjectMeta{
			Namespace: cmp.Or(about.Namespace, metav1.NamespaceDefault),
			Name:      fmt.Sprintf("%s.%x", strings.ToLower(about.Kind), identity[:10]),
		}
		ctx, cancel := context.WithTimeout(context.Background(), eventTimeout)
		defer cancel()
		err = create(ctx, meta, *about)
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		r.manager.GetLogger().Error(err, "could not record an Event", "reason", reason)
	}
}

type coreRecorder struct{ recorder recorder }

func (c coreRecorder) Event(object runtime.Object, eventType, reason, message string) {
	c.AnnotatedEventf(object, nil, eventType, reason, "%s", message)
}

func (c coreRecorder) Eventf(object runtime.Object, eventType, reason, message string, args ...any) {
	c.AnnotatedEventf(object, nil, eventType, reason, message, args...)
}

func (c coreRecorder) AnnotatedEventf(object runtime.Object, annotations map[string]string, eventType, reason, message string, args ...any) {
	r := c.recorder
	message = fmt.Sprintf(message, args...)
	r.record(object, reason, message, func(ctx context.Context, meta metav1.ObjectMeta, about corev1.ObjectReference) error {
		meta.Annotations = annotations
		now := metav1.Now()
		event := &corev1.Event{
			ObjectMeta: meta, InvolvedObject: about, Type: eventType, Reason: reason, Message: message,
			Source: corev1.EventSource{Component: r.name}, ReportingController: r.name, FirstTimestamp: now, LastTimestamp: now, Count: 1,
		}
		client, err := corev1client.NewForConfigAndClient(r.manager.GetConfig(), r.manager.GetHTTPClient())
		if err != nil {
			return err
		}
		_, err = client.Events(meta.Namespace).Create(ctx, event, metav1.CreateOptions{})
		return err
	})
}
