package intercept

import (
	"cmp"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/shared/kube"
)

// writer is one write under way.
type writer struct {
	*apicall.Call
	session *Session
}

func (w *writer) hold() (*http.Response, error) {
	outcome, err := w.session.Overlay.Write(w.Call)
	if err != nil {
		return w.Fail(err)
	}
	for _, edit := range outcome.Edits {
		if err := w.record(edit); err != nil {
			return nil, err
		}
	}
	return w.Reply(outcome.Code, outcome.Reply)
}

// record accounts for an edit that has been made or held back.
func (w *writer) record(edit apicall.Edit) error {
	w.noteEdit(edit)
	return w.session.Account(w.Request.Context(), w.session.changeOf(edit), func() error { return nil })
}

func (w *writer) noteEdit(edit apicall.Edit) {
	slim := apicall.Edit{Verb: edit.Verb, Object: edit.Object, Subresource: edit.Subresource}
	if edit.Before != nil {
		slim.Before = apicall.MetadataOf(edit.Before)
	}
	if edit.After != nil {
		slim.After = apicall.MetadataOf(edit.After)
		w.session.Wrote(edit.Object, edit.After.GetResourceVersion())
	}
	w.session.mu.Lock()
	defer w.session.mu.Unlock()
	w.session.edits = append(w.session.edits, slim)
}

// holdEvent makes an Event a note. Many reconcilers record one on every pass, and
// as a change it would keep the plan of a settled cluster from being empty.
func (w *writer) holdEvent() (*http.Response, error) {
	event, err := w.Sent()
	if err != nil || w.Request.Method != http.MethodPost {
		w.session.Note("would %s the Event %s/%s", w.verb(), w.Namespace, w.Name)
		return w.Reply(http.StatusOK, map[string]any{
			"apiVersion": w.GroupVersion().String(), "kind": "Event", "metadata": map[string]any{"namespace": w.Namespace, "name": w.Name},
		})
	}
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(event.Object, path...) // What is not there is empty.
		return value
	}
	about := func(field string) string { return cmp.Or(text("involvedObject", field), text("regarding", field)) }
	object := kube.Ref{Kind: about("kind"), Namespace: about("namespace"), Name: about("name")}
	message := w.session.Mask(cmp.Or(text("message"), text("note")))
	w.session.Note("would record an Event on %s: %s %s: %s", object, text("type"), text("reason"), message)
	return w.Reply(http.StatusCreated, event)
}

// verb is the call's, in the words of a change. An update is a patch there.
func (w *writer) verb() kube.Verb {
	switch {
	case w.Request.Method == http.MethodDelete, w.Subresource == "eviction":
		return kube.Delete
	case w.Request.Method == http.MethodPost:
		return kube.Create
	}
	return kube.Patch
}
