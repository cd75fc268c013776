package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/kube"
)

// drift compares all that the file renders. It names fields and not their
// values, which may be secret.
func (e *examination) drift(ctx context.Context) error {
	objects, err := e.objects()
	if err != nil {
		return err
	}
	var missing []string
	var unread error
	for _, o := range objects {
		switch {
		case isKnative(o.kind) && o.live == nil:
			// The check of Knative's objects has said so.
		case o.err != nil && !kube.IsMissingKind(o.err):
			unread = cmp.Or(unread, o.err)
		case o.kind == kube.Leases.Kind && (o.live == nil || o.live.GetAnnotations()[manifests.ModeAnnotation] == ""):
			// Argo CD applies no Lease, and the function then makes a bare one.
		case o.live == nil:
			missing = append(missing, o.ref().String())
		default:
			e.compare(o)
		}
	}
	if len(missing) > 0 {
		e.find(Warning, e.reapply(), "the file renders what the cluster lacks: %s", listed(missing))
	}
	return cmp.Or(e.leftovers(ctx), unread)
}

func (e *examination) compare(o *object) {
	paths := differences(o.rendered.Object, o.live.Object)
	paths = slices.DeleteFunc(paths, func(path string) bool { return e.isUnknowable(o, path) })
	if len(paths) == 0 {
		return
	}
	var variables, fields []string
	for _, path := range paths {
		if name, isVariable := variableAt(path); isVariable {
			variables = append(variables, withKey(name))
		} else {
			fields = append(fields, withKey(shortened(path)))
		}
	}
	names := slices.Concat(slices.Compact(variables), fields)
	ref := o.ref()
	if ref.Namespace == e.Namespace {
		ref.Namespace = ""
	}
	e.find(Warning, e.reapply(), "the %s differs from the file in %s", ref, listed(names))
}

// isUnknowable is true for what the file does not decide.
func (e *examination) isUnknowable(o *object, path string) bool {
	// `kn func` builds an image and a Service of its own, from a few of our fields
	// and the patch that lets it sleep.
	if _, byFunc := o.live.GetLabels()["function.knative.dev/name"]; byFunc {
		name, isVariable := variableAt(path)
		ours := isVariable && !slices.Contains([]string{"ADDRESS", "BUILT", service.AddressVariable}, name)
		return !ours && !strings.Contains(path, "autoscaling.knative.dev/") && !strings.HasSuffix(path, "spec.timeoutSeconds")
	}
	// A file with no image was rendered with --image.
	return e.File.Image == config.DefaultImage && (strings.HasSuffix(path, ".image") || isDigest(o, path))
}

// isDigest is true for a field that is worked out from the image, among others.
func isDigest(o *object, path string) bool {
	return o.kind == kube.ConfigMaps.Kind && strings.HasSuffix(path, ".revision") ||
		strings.Contains(path, manifests.SettingsHashVariable) || strings.Contains(path, service.RevisionVariable)
}

func variableAt(path string) (name string, found bool) {
	_, rest, found := strings.Cut(path, ".env[name=")
	name, _, _ = strings.Cut(rest, "]")
	return name, found
}

// shortened leaves out the way to a pod, or to its one container.
func shortened(path string) string {
	for _, prefix := range []string{"spec.jobTemplate.", "spec.template.spec.", "containers[0]."} {
		path = strings.TrimPrefix(path, prefix)
	}
	return path
}

// withKey adds the key of lull.yaml that decides a field, where its name does not tell.
func withKey(field string) string {
	for mark, key := range map[string]string{
		service.ModeVariable: "mode", service.ConcurrencyVariable: "concurrency",
		knative.MaxScale: "maxScale", knative.Window: "idleWindow",
		manifests.SweepEveryAnnotation: "sweepEvery", "spec.schedule": "sweepEvery",
	} {
		if field == mark || strings.HasSuffix(field, "["+mark+"]") {
			return fmt.Sprintf("%s (%s)", field, key)
		}
	}
	return field
}

func (e *examination) leftovers(ctx context.Context) error {
	left, err := e.Leftovers(ctx)
	for _, each := range left {
		e.find(Warning, "once the file is applied: "+e.Suggest(e.withFile("prune")...), "%s is in the cluster and not in the file", each.Ref())
	}
	return err
}

// listed joins the first few of a list.
func listed(items []string) string {
	const most = 12
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
