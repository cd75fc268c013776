package installed

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// MadeByAnnotation has the value MadeByRunner on what `lull up` has installed.
const (
	MadeByAnnotation = "lull.dev/made-by"
	MadeByRunner     = "up"
)

// settleTime is how long a part may be unready and still count as starting. It
// is the default progress deadline of both a Deployment and a Revision.
const settleTime = 10 * time.Minute

// Gap is a part of the path from a change to its function that was not seen to work.
type Gap struct {
	// Part and Cause together make a sentence, such as "the quiet source" and "is missing".
	Part, Cause string
	// Fix is empty if applying the manifests again is the fix.
	Fix string
	// Component is the function, or other part of lull, that it belongs to, if any.
	Component string
	// OfKnative is true for one of Knative's own Deployments.
	OfKnative bool
	// Blocks is true if events cannot be counted on to pass.
	Blocks bool
	// Pending is true if it is starting or rolling out, and may need only time.
	Pending bool
	// Unseen is true if it could not be checked.
	Unseen bool
}

func (g Gap) String() string {
	if g.Unseen {
		return "could not check " + g.Part + ": " + g.Cause
	}
	return g.Part + " " + g.Cause
}

// Failed is true if waiting will not help.
func (g Gap) Failed() bool { return !g.Pending && !g.Unseen }

// ActedOut is true for a function that `lull up` installed, which has no path through Knative.
func (d Deployed) ActedOut() bool {
	return d.Service == nil && d.annotation(MadeByAnnotation) == MadeByRunner
}

// survey is one check of the path. Functions share most of it, so each kind is listed once.
type survey struct {
	Connection
	objects     bulk.Lists[knative.AnyObject]
	deployments bulk.Lists[appsv1.Deployment]
	services    bulk.Lists[corev1.Service]
	endpoints   bulk.Lists[discoveryv1.EndpointSlice]

	gaps []Gap
	// noKnative is true if Knative's namespaces were read, and nothing runs there.
	noKnative bool
}

// Gaps checks the path of each install by one rule: each of its Knative objects
// is ready as last applied, and a ready pod stands behind each step that an event
// takes. Conditions alone would not do, since they stay true when a Deployment is
// scaled to zero, and when the controller that keeps them is down.
//
// It fails if the cluster does not serve one of the kinds.
func (c Connection) Gaps(ctx context.Context, installs []*config.Install) ([]Gap, error) {
	objects, err := knativeObjectsOf(installs)
	if err != nil {
		return nil, err
	}
	s := &survey{
		Connection:  c,
		objects:     bulk.NewLists[knative.AnyObject](c.Reader(), ""),
		deployments: bulk.NewLists[appsv1.Deployment](c.Reader(), ""),
		services:    bulk.NewLists[corev1.Service](c.Reader(), ""),
		endpoints:   bulk.NewLists[discoveryv1.EndpointSlice](c.Reader(), ""),
	}
	if err := s.knativeItself(ctx); err != nil {
		return nil, err
	}
	for _, object := range objects {
		if err := s.object(ctx, object); err != nil {
			return s.gaps, err
		}
	}
	return s.gaps, nil
}

// knativeObject is one of Knative's objects in an install.
type knativeObject struct {
	kind                       kube.Kind
	namespace, name, component string
}

func knativeObjectsOf(installs []*config.Install) ([]knativeObject, error) {
	rendered, err := Rendered(installs)
	if err != nil {
		return nil, err
	}
	var objects []knativeObject
	for _, install := range installs {
		broker := knativeObject{kind: knative.Brokers.Kind, namespace: install.Namespace, name: install.Broker}
		if install.Broker != "" && !slices.Contains(objects, broker) {
			objects = append(objects, broker)
		}
	}
	for _, object := range rendered {
		for _, kind := range knative.Kinds() {
			if its := object.GetObjectKind().GroupVersionKind(); its.Group == kind.Group && its.Kind == kind.Name {
				objects = append(objects, knativeObject{kind, object.GetNamespace(), object.GetName(), object.GetLabels()[record.NameLabel]})
			}
		}
	}
	return objects, nil
}

// add keeps one of each gap, since functions share most of their path.
func (s *survey) add(gap Gap) {
	if !slices.Contains(s.gaps, gap) {
		s.gaps = append(s.gaps, gap)
	}
}

// unseen records a part that could not be checked.
func (s *survey) unseen(part Gap, fix, format string, args ...any) {
	s.add(Gap{Part: part.Part, Component: part.Component, OfKnative: part.OfKnative, Unseen: true, Cause: fmt.Sprintf(format, args...), Fix: fix})
}

// unread records a forbidden read as a part that could not be checked, and returns any other error.
func (s *survey) unread(part Gap, kind kube.Kind, namespace string, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	s.unseen(part, "run "+s.CommandName+" doctor as someone who may read that", "you may not read %s in %s", kind, namespace)
	return nil
}

func (s *survey) isRecent(change time.Time) bool { return s.Clock.Now().Sub(change) < settleTime }

// remarkOnPath adds the gaps in the path of the functions, as they are installed.
func (in *Installation) remarkOnPath(ctx context.Context, status *Status) {
	var installs []*config.Install
	for _, fn := range in.Functions {
		if fn.Exists() && !fn.ActedOut() {
			installs = append(installs, fn.asInstalled())
		}
	}
	if len(installs) == 0 {
		return
	}
	gaps, err := in.Gaps(ctx, installs)
	// A cluster without Knative has no path: its functions are run by hand, or by a CronJob.
	if kube.IsMissingKind(err) && !slices.ContainsFunc(in.Functions, func(fn Member) bool { return fn.Service != nil }) {
		status.note("Knative is not installed, so no change wakes a function")
		return
	}
	status.unchecked("the path of events", err)
	for _, gap := range gaps {
		remarks := &status.Remarks
		if index := slices.Index(in.Names(), gap.Component); index >= 0 {
			remarks = &status.Functions[index].Remarks
		}
		if gap.Blocks {
			remarks.fault("%s", gap)
		} else {
			remarks.note("%s", gap)
		}
	}
}

// Refresh reads again what the cluster holds of each function. Their settings stay.
func (in *Installation) Refresh(ctx context.Context) error {
	fresh, err := bulk.Map(ctx, in.Functions, func(fn Member) (Member, error) {
		var err error
		fn.Deployed, err = in.deployed(ctx, fn.Name)
		return fn, err
	})
	if err == nil {
		in.Functions = fresh
	}
	return err
}
