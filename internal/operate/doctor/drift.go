package doctor

import (
	"context"
	"strings"
)

// drift compares the cluster with the file, as prune does. It names objects, and leaves their fields to `kubectl diff`.
func (e *examination) drift(ctx context.Context) error {
	drift, err := e.Drift(ctx)
	if err != nil {
		return err
	}
	var missing []string
	for _, ref := range drift.Missing {
		// The check of Knative's objects names those.
		if !strings.Contains(ref.APIVersion, ".knative.dev/") {
			missing = append(missing, ref.String())
		}
	}
	if len(missing) > 0 {
		e.find(Warning, e.reapply(), "the file renders what the cluster lacks: %s", firstFew(missing, shownItems))
	}
	showDiff := "apply the file, if that is what you want; to see what it would change: " + e.renderInto("diff")
	for _, name := range drift.Changed {
		e.find(Warning, showDiff, "%s is installed otherwise than the file says", name)
	}
	for _, name := range drift.OtherImage {
		e.find(Warning, showDiff, "%s is installed with another image than the file's", name)
	}
	for _, name := range drift.Behind {
		e.find(Warning, "with kn func, deploy it again; otherwise "+e.reapply(), "the Service of %s is not the one that the file renders", name)
	}
	for _, left := range drift.Leftovers {
		e.find(Warning, "once the file is applied: "+e.Suggest(e.withFile("prune")...), "%s is in the cluster and not in the file", left.Ref())
	}
	return nil
}
