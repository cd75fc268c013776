package overlay

import (
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/shared/kube"
)

func (w *write) deleteOne() (Outcome, error) {
	object, err := w.existing()
	if err != nil {
		return Outcome{}, err
	}
	if must := w.DeleteOptions().Preconditions; must != nil && w.Subresource == "" {
		if err := w.checkPreconditions(object, ptr.Deref(must.UID, ""), ptr.Deref(must.ResourceVersion, "")); err != nil {
			return Outcome{}, err
		}
	}
	return w.remove(object), nil
}

func (w *write) deleteCollection() (Outcome, error) {
	live, err := w.Selected()
	if err != nil {
		return Outcome{}, err
	}
	held := w.overlay.within(w.Target)
	live = slices.DeleteFunc(live, func(object *apicall.Object) bool {
		_, replaced := held[w.Named(object.GetNamespace(), object.GetName())]
		return replaced
	})
	matches, err := selected(w.Call, held)
	if err != nil {
		return Outcome{}, err
	}
	return w.remove(slices.Concat(live, matches)...), nil
}

// remove skips the wait for a grace period or for dependents, since the plan
// should show what follows it. Only finalizers keep an object.
func (w *write) remove(objects ...*apicall.Object) Outcome {
	outcome := Outcome{Code: http.StatusOK, Reply: apicall.Success()}
	for _, before := range objects {
		edit := apicall.Edit{Verb: kube.Delete, Object: w.refOf(before), Subresource: w.Subresource, Before: before}
		if edit.IsEmpty() {
			continue
		}
		after := before.DeepCopy()
		after.SetDeletionTimestamp(new(metav1.Now()))
		if after.GetGeneration() > 0 {
			after.SetGeneration(after.GetGeneration() + 1)
		}
		w.store(after, len(after.GetFinalizers()) == 0)
		outcome.Edits = append(outcome.Edits, edit)
	}
	return outcome
}
