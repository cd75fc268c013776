package installed

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// Deployed is what the cluster holds of one function. Any part may be missing:
// there is no Service without Knative, no declaration for a function that is run by
// hand, and under Argo CD no Lease until the function makes one.
type Deployed struct {
	Record      record.Stored
	Service     *knative.Service
	Declaration *declaration.Declaration
	// BadDeclaration says why a declaration that is there cannot be used.
	BadDeclaration error
	// forbidden is set if the user may not read the Lease or the Service.
	forbidden error
	// undeclared is set if the user may not read the declaration.
	undeclared error
}

// Exists reports whether there is any trace of the function.
func (d Deployed) Exists() bool {
	return d.Record.Lease != nil || d.Service != nil || d.Declaration != nil || d.BadDeclaration != nil
}

// Variables are the Service's, or nil.
func (d Deployed) Variables() map[string]string {
	if d.Service == nil {
		return nil
	}
	return manifests.Environment(d.Service.Spec.Template.Spec.PodSpec)
}

// Releases up to 603d3f5 put these on the Lease. They count only where no declaration can be read.
const (
	modeAnnotation       = "lull.dev/mode"
	sweepEveryAnnotation = "lull.dev/sweep-every"
)

// Mode is empty if no object gives it. The Service comes first, since an overlay may
// have patched it alone.
func (d Deployed) Mode() kube.Mode {
	switch {
	case d.Service != nil:
		return kube.Mode(strings.ToLower(cmp.Or(strings.TrimSpace(d.Variables()[service.ModeVariable]), string(kube.Apply))))
	case d.Declaration != nil:
		return d.Declaration.Mode
	}
	return kube.Mode(strings.ToLower(d.annotation(modeAnnotation)))
}

// GetsTimers reports whether a source sends the function its timers.
func (d Deployed) GetsTimers() bool {
	return d.Declaration != nil && d.Declaration.Source == declaration.Quiet
}

// annotation reads one that the manifests put on the Lease. A Lease that the function made itself has none.
func (d Deployed) annotation(key string) string {
	if d.Record.Lease == nil {
		return ""
	}
	return d.Record.Lease.Annotations[key]
}

// deployed reads as much of a function as the user may. What is forbidden is noted in the result.
func (c Connection) deployed(ctx context.Context, name string) (Deployed, error) {
	var d Deployed
	var leaseErr, serviceErr, declarationErr error
	d.Record, leaseErr = record.ReadWhole(ctx, c.Cluster, c.Namespace, name)
	d.Declaration, declarationErr = declaration.Get(ctx, c.Cluster, c.Namespace, name)
	namespace := cmp.Or(d.Declaration, &declaration.Declaration{}).ServiceNamespace(c.Namespace)
	d.Service, serviceErr = knative.Services.Get(ctx, c.Reader(), namespace, name)
	// A user with no rights is forbidden even where the cluster lacks the kind.
	for _, err := range []error{leaseErr, serviceErr} {
		if apierrors.IsForbidden(err) {
			d.forbidden = cmp.Or(d.forbidden, err)
		}
	}
	if invalid, ok := errors.AsType[declaration.Invalid](declarationErr); ok {
		d.BadDeclaration, declarationErr = invalid, nil
	}
	if apierrors.IsForbidden(declarationErr) {
		d.undeclared = declarationErr
	}
	return d, cmp.Or(unlessHidden(leaseErr), unlessHidden(serviceErr), unlessHidden(declarationErr))
}

// sweepEvery is the installed period between sweeps, or zero if no object gives it.
func (c Connection) sweepEvery(ctx context.Context, name string, d Deployed) (time.Duration, error) {
	ping, err := optional(ctx, c, knative.PingSources, record.Name(name))
	annotated, _ := time.ParseDuration(d.annotation(sweepEveryAnnotation)) // Zero if absent.
	declared := cmp.Or(d.Declaration, &declaration.Declaration{}).SweepEvery
	return cmp.Or(periodOf(ping), declared, annotated), err
}

// source names the function's source, and assumes the default if the declaration cannot be read.
// With no declaration at all it is stock, since the quiet source does not serve such a function.
func (d Deployed) source() string {
	switch {
	case d.Declaration != nil:
		return string(d.Declaration.Source)
	case d.BadDeclaration != nil, d.undeclared != nil:
		return config.QuietSource
	}
	return config.StockSource
}

// periodOf is the longest wait between a PingSource's next few pings, or zero.
func periodOf(ping *knative.PingSource) time.Duration {
	if ping == nil {
		return 0
	}
	schedule, err := cron.ParseStandard(ping.Spec.Schedule)
	if err != nil {
		return 0
	}
	var longest time.Duration
	at := schedule.Next(time.Now().UTC())
	for range 60 {
		next := schedule.Next(at)
		longest = max(longest, next.Sub(at))
		at = next
	}
	return longest
}
