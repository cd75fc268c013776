package installed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/preview"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/runtime/report"
)

// Preview gives the options of a plan against a copy of the cluster.
func (c Connection) Preview(apply []objectfile.Object) preview.Options {
	return preview.Options{Cluster: c.Config, Apply: apply, Namespace: metav1.NamespaceDefault, Progress: c.Progress}
}

// RequireBinaryOrImage fails for an operator in lull.yaml that cannot be run on this machine.
func RequireBinaryOrImage(fn config.Resolved) error {
	if fn.Binary == "" && fn.Release == nil {
		return fmt.Errorf("%s cannot run on this machine: set functions.%[1]s.operator.binary, or operator.manifests", fn.Name)
	}
	return nil
}

// Sandboxed is an operator in lull.yaml as a plan runs it: from its binary, or else from its
// image. [RequireBinaryOrImage] must have passed.
func (c Connection) Sandboxed(fn config.Resolved, file config.File, apply []objectfile.Object) (preview.Operator, preview.Options) {
	operator := preview.Operator{Name: fn.Name, Args: fn.Operator.Args, Env: file.OperatorWorkload(fn).Env, Image: fn.Image, Limits: c.Limits}
	options := c.Preview(apply)
	if fn.Binary != "" {
		// The file's paths are relative to it, and are not looked for in PATH.
		binary, _ := filepath.Abs(fn.Binary) // With no working directory, the empty path is refused.
		operator.Command = []string{binary}
	}
	if fn.Release != nil {
		own := *fn.Release
		// lull runs the operator in place of that Deployment, whose replicas would otherwise show as a change.
		own.Objects = slices.DeleteFunc(slices.Clone(own.Objects), func(object objectfile.Object) bool {
			return object.GetKind() == "Deployment" && object.GetName() == own.Deployment.Name
		})
		operator.Release = &own
		if own.Deployment.Namespace == "" {
			options.Namespace = fn.Hosted.Namespace
		}
	}
	return operator, options
}

// PlanOperator previews an operator in lull.yaml, after applying some objects to the copy.
func (c Connection) PlanOperator(ctx context.Context, fn config.Resolved, file config.File, apply []objectfile.Object) (report.Report, error) {
	operator, options := c.Sandboxed(fn, file, apply)
	done, err := operator.Plan(ctx, options)
	if err != nil {
		return done, fmt.Errorf("%s: %w", fn.Name, err)
	}
	return done, nil
}

// OperatorToForecast gives nil if fn is no operator. It runs one that can run here as a plan
// does, and takes the habits of any other from its record.
func (c Connection) OperatorToForecast(ctx context.Context, fn config.Resolved, file config.File) (*forecast.Operator, error) {
	if RequireBinaryOrImage(fn) == nil {
		c.Log.InfoContext(ctx, "Running "+fn.Name+" against a copy of the cluster, to learn its watches and its timers.")
		operator, options := c.Sandboxed(fn, file, nil)
		habits, err := operator.Observe(ctx, options)
		return &forecast.Operator{Resolved: fn, Habits: habits}, err
	}
	deployed, err := c.deployed(ctx, fn.Name)
	fn.Hosted = cmp.Or(fn.Hosted, deployed.Operator())
	switch {
	case fn.Hosted == nil:
		return nil, nil
	case len(deployed.LearntWatches()) == 0:
		return nil, cmp.Or(err, errors.New("what it watches is learnt when it runs: pass -f with a lull.yaml that has its operator.manifests or operator.binary"))
	}
	learnt := deployed.learnt()
	habits := preview.Habits{Watches: learnt.Watches, Controllers: learnt.Controllers}
	habits.Unseen = []string{"its timers, since it was not run here: pass -f with a lull.yaml that has its operator.manifests or operator.binary"}
	return &forecast.Operator{Resolved: fn, Habits: habits}, nil
}
