package intercept

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func (w *writer) apply() (response *http.Response, err error) {
	err = w.session.Permit(func() (err error) {
		response, err = w.applyPermitted() //nolint:bodyclose // The program's client closes it.
		return err
	})
	return response, err
}

// Reconcilers send many writes that change nothing, and only the server knows
// which. So a write is made first, and charged to the brake for what it changed.
// Once an object's allowance is low, a dry run finds that out beforehand.

func (w *writer) applyPermitted() (*http.Response, error) {
	kind, err := w.Type()
	// An extension need not list what it serves, and such a write is no object's.
	if apierrors.IsNotFound(err) {
		return w.Forward()
	}
	if err != nil {
		return w.Fail(err)
	}
	if w.verb() == kube.Delete && w.Name == "" {
		return w.deleteCollection(kind)
	}
	edit, err := w.intent(kind)
	if err != nil {
		return w.Fail(err)
	}
	if edit.Object.Name != "" && w.session.IsSpent(edit.Object) {
		return w.applyBraked(edit)
	}
	answer, err := w.Send()
	if err != nil {
		return nil, err
	}
	if err := answer.Err(); err != nil {
		w.noteFailure(edit, err)
		return answer.Response, nil
	}
	edit = w.outcome(edit, answer)
	if !edit.IsEmpty() {
		// The write is made, whatever the brake now says.
		_ = w.record(edit)
	}
	w.keep(edit, answer)
	return answer.Response, nil
}

// intent is what can be told of an edit before the server has answered.
func (w *writer) intent(kind apicall.Type) (apicall.Edit, error) {
	edit := apicall.Edit{Verb: w.verb(), Object: kind.Ref(w.Namespace, w.Name), Subresource: w.Subresource}
	if edit.Verb != kube.Create {
		var err error
		edit.Before, err = w.before()
		return edit, err
	}
	if sent, err := w.Sent(); err == nil {
		edit.Sent, edit.Object.Name = sent, sent.GetName()
	}
	return edit, nil
}

// before is nil if the object is missing, or the program may only write it.
func (w *writer) before() (*apicall.Object, error) {
	if kept, ok := w.session.recall(readKey{target: w.Target}); ok {
		if object, err := w.Decode(kept.data); err == nil {
			return object, nil
		}
	}
	object, err := w.Get(w.Target)
	if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
		return nil, nil
	}
	return object, err
}

// outcome completes an edit from the answer to a write that succeeded.
func (w *writer) outcome(edit apicall.Edit, answer apicall.Answer) apicall.Edit {
	after, err := w.Decode(answer.Data)
	switch {
	case err != nil, edit.Verb == kube.Delete, edit.Verb == kube.Create && w.Subresource != "":
	case answer.StatusCode == http.StatusCreated:
		edit.Verb, edit.Object.Name, edit.Before, edit.After = kube.Create, after.GetName(), nil, after
		edit.Sent, _ = w.Sent() // Without it, the change has no fields.
	case edit.Before == nil:
	case after.GetResourceVersion() == edit.Before.GetResourceVersion() && after.GetDeletionTimestamp() == nil:
		edit.After = edit.Before
	case w.Subresource == "scale":
		replicas, _, _ := unstructured.NestedInt64(after.Object, "spec", "replicas") // Zero is left out.
		edit.After = edit.Before.DeepCopy()
		edit.After.SetResourceVersion(after.GetResourceVersion())
		_ = unstructured.SetNestedField(edit.After.Object, replicas, "spec", "replicas") // A kind with a scale has a spec.
	case after.GetKind() == apicall.MetadataKind:
		edit.After = &apicall.Object{Object: maps.Clone(edit.Before.Object)}
		edit.After.Object["metadata"] = after.Object["metadata"]
	default:
		edit.After = after
	}
	return edit
}

// keep makes the answer what the session's next write to the object starts from.
func (w *writer) keep(edit apicall.Edit, answer apicall.Answer) {
	key := readKey{target: w.Named(edit.Object.Namespace, edit.Object.Name)}
	w.session.forget(key)
	if edit.Verb != kube.Delete && !w.WantsMetadata() && (w.Subresource == "" || w.Subresource == "status") {
		w.session.remember(key, body{data: answer.Data})
	}
}

func (w *writer) applyBraked(edit apicall.Edit) (*http.Response, error) {
	foreseen := edit
	if edit.Verb != kube.Delete {
		trial, err := w.SendDryRun()
		if err != nil {
			return nil, err
		}
		if err := trial.Err(); err != nil {
			w.noteFailure(edit, err)
			return trial.Response, nil
		}
		foreseen = w.foresee(edit, trial)
	}
	if foreseen.IsEmpty() || edit.Verb == kube.Delete && edit.Before == nil && w.isGone() {
		return w.Forward()
	}
	var answer apicall.Answer
	err := w.session.Account(w.Request.Context(), w.session.changeOf(foreseen), func() (err error) {
		answer, err = w.Send()
		if err != nil {
			return err
		}
		return w.withoutValues(answer.Err())
	})
	w.noteVerdict(err)
	if answer.Response == nil {
		return nil, err
	}
	if err == nil {
		w.noteEdit(w.outcome(edit, answer))
		w.keep(edit, answer)
	}
	return answer.Response, nil
}

// foresee is outcome for a dry run, whose answer keeps the old resourceVersion
// whether or not anything would change.
func (w *writer) foresee(edit apicall.Edit, trial apicall.Answer) apicall.Edit {
	if edit.Before != nil {
		edit.Before = edit.Before.DeepCopy()
		edit.Before.SetResourceVersion("")
	}
	return w.outcome(edit, trial)
}

func (w *writer) isGone() bool {
	object, err := w.Get(w.Target)
	return err == nil && object == nil
}

// noteFailure shows a refusal in the record, whatever the program does with the error.
func (w *writer) noteFailure(edit apicall.Edit, err error) {
	w.session.forget(readKey{target: w.Target})
	if !kube.IsRefused(err) {
		return
	}
	if edit.Sent != nil {
		edit.Object.Name = cmp.Or(edit.Object.Name, edit.Sent.GetGenerateName())
	}
	change := kube.Change{Verb: edit.Verb, Object: edit.Object, Subresource: edit.Subresource, Reason: w.session.Reason}
	w.noteVerdict(w.session.Account(w.Request.Context(), change, func() error { return w.withoutValues(err) }))
}

func (w *writer) noteVerdict(err error) {
	w.session.mu.Lock()
	defer w.session.mu.Unlock()
	if errors.Is(err, function.ErrPutOff) {
		w.session.putOff = err
	}
	w.session.refused = w.session.refused || function.IsPermanent(err)
}

// withoutValues is for an error that will be stored. A refusal quotes what it
// refuses: a value, a whole struct or a diff.
func (w *writer) withoutValues(err error) error {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	status := failure.ErrStatus
	if status.Details != nil && apierrors.IsInvalid(err) {
		for _, cause := range status.Details.Causes {
			if w.IsSecret() || strings.ContainsAny(cause.Message, "{\n") {
				status.Message = strings.ReplaceAll(status.Message, cause.Message, string(cause.Type))
			}
		}
	}
	status.Message = w.session.Mask(status.Message)
	return &apierrors.StatusError{ErrStatus: status}
}

// deleteCollection lists first, since the answer need not say what was deleted.
func (w *writer) deleteCollection(kind apicall.Type) (*http.Response, error) {
	whole := apicall.Edit{Verb: kube.Delete, Object: kind.Ref(w.Namespace, "*")}
	var edits []apicall.Edit
	objects, err := w.Selected()
	switch {
	case apierrors.IsForbidden(err):
		edits = append(edits, whole)
	case err != nil:
		return w.Fail(err)
	}
	for _, object := range objects {
		edits = append(edits, apicall.Edit{Verb: kube.Delete, Object: kind.Ref(object.GetNamespace(), object.GetName()), Before: object})
	}
	answer, err := w.Send()
	if err != nil {
		return nil, err
	}
	if err := answer.Err(); err != nil {
		w.noteFailure(whole, err)
		return answer.Response, nil
	}
	for _, edit := range edits {
		w.keep(edit, answer)
		if !edit.IsEmpty() {
			_ = w.record(edit) // As in apply.
		}
	}
	return answer.Response, nil
}
