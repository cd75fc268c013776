package doctor

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"

	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	// lookBack is how far back timestamps are counted. A probe whose time lies
	// within it is taken to report that often.
	lookBack = 10 * time.Minute
	// How often a node writes a status that has not changed.
	kubeletReport     = 5 * time.Minute
	virtualNodeReport = time.Minute
	// glance is how long objects that were just written are watched. An object
	// keeps only its last write, which hides how often it is written.
	glance = 3 * time.Second
)

// activity is what one watch would send, judged from its objects.
type activity struct {
	kind    kube.Kind
	objects int
	// periods are those of heartbeats and probes.
	periods []time.Duration
	// ages are those of the other writes, and of creations, which stand for deletions too.
	ages []time.Duration
	// watched counts the events of a glance.
	watched int
}

// asleep is the share of time, from 0 to 1, that these events alone leave a function at zero.
func (a activity) asleep(idleWindow time.Duration) float64 {
	var visits []forecast.Visit
	for _, age := range a.ages {
		visits = append(visits, forecast.Visit{At: lookBack - age})
	}
	share := forecast.AtZero(visits, idleWindow, lookBack) / 100
	wake := forecast.WakeCost(idleWindow).Seconds()
	for _, period := range a.periods {
		share *= max(0, 1-wake/period.Seconds())
	}
	// One event in a glance may be chance.
	if a.watched > 1 {
		share *= math.Exp(-wake * float64(a.watched) / glance.Seconds())
	}
	return share
}

func (a activity) String() string {
	perSecond := float64(len(a.ages)) / lookBack.Seconds()
	for _, period := range a.periods {
		perSecond += 1 / period.Seconds()
	}
	if a.watched > 1 {
		perSecond = max(perSecond, float64(a.watched)/glance.Seconds())
	}
	gap := time.Duration(float64(time.Second) / perSecond).Round(time.Millisecond)
	if gap > time.Second {
		gap = gap.Round(time.Second)
	}
	if a.objects == 1 {
		return fmt.Sprintf("its 1 %s sends an event about every %s", strings.ToLower(a.kind.Name), gap)
	}
	return fmt.Sprintf("its %d %s send an event about every %s", a.objects, a.kind.Plural, gap)
}

// activities are those of one function's watches.
type activities []activity

func (as activities) asleep(idleWindow time.Duration) float64 {
	// One write can show in two watches, and would count twice if each were judged alone.
	var all activity
	for _, a := range as {
		all.periods = append(all.periods, a.periods...)
		all.ages = append(all.ages, a.ages...)
		all.watched = max(all.watched, a.watched)
	}
	return all.asleep(idleWindow)
}

func (as activities) busiest(idleWindow time.Duration) activity {
	return slices.MinFunc(as, func(a, b activity) int { return cmp.Compare(a.asleep(idleWindow), b.asleep(idleWindow)) })
}

// sample reads what watches would send if each sent every change.
func (e *examination) sample(ctx context.Context, declared []function.Watch) (activities, error) {
	var watches []*function.Watch
	for _, w := range declared {
		watches = append(watches, &w)
	}
	all := make(activities, len(watches))
	err := function.TryAll(ctx, watches, func(w *function.Watch) error {
		a := &all[slices.Index(watches, w)]
		a.kind = w.Kind
		namespaces := w.Namespaces
		if len(namespaces) == 0 || !w.Kind.Namespaced {
			namespaces = []string{metav1.NamespaceAll}
		}
		for _, namespace := range namespaces {
			query := kube.Query{Namespace: namespace, Labels: declaration.SelectorWithoutOwn(*w)}
			// The check of CRDs reports a kind that is not served.
			if err := e.sampleWatch(ctx, *w, query, a); err != nil && !kube.IsMissingKind(err) {
				return err
			}
		}
		return nil
	})
	return all, err
}

func (e *examination) sampleWatch(ctx context.Context, w function.Watch, query kube.Query, a *activity) error {
	now := e.Clock.Now()
	if !slices.Contains(w.On, function.Update) {
		return kube.Resource[metav1.PartialObjectMetadata]{Kind: w.Kind}.Each(ctx, e.Reader(), query, func(o *metav1.PartialObjectMetadata) {
			a.objects++
			a.addWrite(now.Sub(o.CreationTimestamp.Time))
		})
	}
	if served, err := e.served(ctx, w.Kind); !served || err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	// Our own client drops managedFields, and cannot watch.
	client, err := dynamic.NewForConfig(e.Config)
	if err != nil {
		return err
	}
	resource := client.Resource(schema.GroupVersionResource{Group: w.Kind.Group, Version: w.Kind.Version, Resource: w.Kind.Plural}).
		Namespace(query.Namespace)
	options := metav1.ListOptions{LabelSelector: query.Labels, FieldSelector: w.FieldSelector}
	var version string
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := resource.List(ctx, options)
		if err == nil {
			version = page.GetResourceVersion()
		}
		return page, err
	})
	pages.PageBufferSize = 0
	justWritten := false
	err = pages.EachListItem(ctx, options, func(item runtime.Object) error {
		object := item.(*unstructured.Unstructured)
		if !declaration.HasOwner(w, object) {
			return nil
		}
		a.add(object, now)
		justWritten = justWritten || now.Sub(lastWrite(object)) < glance
		return nil
	})
	if err != nil || !justWritten {
		return err
	}
	options.ResourceVersion = version
	return a.watch(ctx, w, resource, options)
}

func (a *activity) add(object *unstructured.Unstructured, now time.Time) {
	a.objects++
	if period := heartbeatPeriod(object, now); period > 0 {
		a.periods = append(a.periods, period)
		return
	}
	probes := timesAt(object, "lastProbeTime")
	probes = slices.DeleteFunc(probes, func(at time.Time) bool { return now.Sub(at) > lookBack })
	if len(probes) > 0 {
		a.periods = append(a.periods, lookBack/time.Duration(len(probes)))
		return
	}
	a.addWrite(now.Sub(lastWrite(object)))
}

func (a *activity) addWrite(age time.Duration) {
	if age < lookBack {
		a.ages = append(a.ages, max(age, 0))
	}
}

func (a *activity) watch(ctx context.Context, w function.Watch, resource dynamic.ResourceInterface, options metav1.ListOptions) error {
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	events, err := resource.Watch(ctx, options)
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, isObject := event.Object.(metav1.Object)
		if isObject && event.Type != watch.Error && event.Type != watch.Bookmark && declaration.HasOwner(w, object) {
			a.watched++
		}
	}
	return nil
}

// heartbeatPeriod is zero for any object but a node that may be reporting.
func heartbeatPeriod(object *unstructured.Unstructured, now time.Time) time.Duration {
	if object.GetKind() != kube.Nodes.Name {
		return 0
	}
	beats := timesAt(object, "lastHeartbeatTime")
	containerRuntime, _, _ := unstructured.NestedString(object.Object, "status", "nodeInfo", "containerRuntimeVersion")
	switch {
	case len(beats) == 0:
		return kubeletReport
	case now.Sub(beats[len(beats)-1]) > lookBack:
		return 0
	case containerRuntime == "" || object.GetLabels()["type"] == "virtual-kubelet":
		return virtualNodeReport
	}
	return kubeletReport
}

// timesAt lists, oldest first, the distinct times that a status holds under one name.
func timesAt(object *unstructured.Unstructured, name string) []time.Time {
	var times []time.Time
	eachText("status", object.Object["status"], func(path, text string) {
		if !strings.HasSuffix(path, "."+name) {
			return
		}
		if at, err := time.Parse(time.RFC3339, text); err == nil {
			times = append(times, at)
		}
	})
	slices.SortFunc(times, time.Time.Compare)
	return slices.CompactFunc(times, time.Time.Equal)
}

func lastWrite(object *unstructured.Unstructured) time.Time {
	last := object.GetCreationTimestamp().Time
	for _, entry := range object.GetManagedFields() {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}
