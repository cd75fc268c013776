package overlay

import (
	"cmp"
	"net/http"
	"time"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/shared/kube"
)

// scaleOf assumes spec.replicas, as all built-in kinds and most CRDs have it.
func scaleOf(object *apicall.Object) *apicall.Object {
	metadata, spec, status := tree{}, tree{}, tree{}
	copyFields(metadata, at(object.Object, "metadata"), "name", "namespace", "uid", "resourceVersion", "creationTimestamp")
	copyFields(spec, at(object.Object, "spec"), "replicas")
	copyFields(status, at(object.Object, "status"), "replicas")
	return &apicall.Object{Object: tree{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": metadata, "spec": spec, "status": status}}
}

func (w *write) scale(before *apicall.Object) (Outcome, error) {
	scale, err := w.wanted(scaleOf(before))
	if err != nil {
		return Outcome{}, err
	}
	replicas, _ := at(scale.Object, "spec")["replicas"].(int64)
	wanted := before.DeepCopy()
	wanted.SetResourceVersion(scale.GetResourceVersion())
	ensure(wanted.Object, "spec")["replicas"] = replicas
	outcome, err := w.update(before, wanted)
	if err != nil {
		return Outcome{}, err
	}
	outcome.Reply = scaleOf(outcome.Reply.(*apicall.Object))
	return outcome, nil
}

// postSubresource serves a binding, a token request and the like.
func (w *write) postSubresource() (Outcome, error) {
	before, err := w.existing()
	if err != nil {
		return Outcome{}, err
	}
	sent, err := w.Sent()
	if err != nil {
		return Outcome{}, err
	}
	edit := apicall.Edit{Verb: kube.Create, Object: w.refOf(before), Subresource: w.Subresource, Sent: sent.DeepCopy()}
	switch w.Subresource {
	case "binding":
		bound := before.DeepCopy()
		ensure(bound.Object, "spec")["nodeName"] = at(sent.Object, "target")["name"]
		w.store(bound, false)
	case "token":
		seconds, _ := at(sent.Object, "spec")["expirationSeconds"].(int64)
		expiry := time.Now().Add(cmp.Or(time.Duration(seconds)*time.Second, time.Hour))
		sent.Object["status"] = tree{"token": "planned", "expirationTimestamp": expiry.UTC().Format(time.RFC3339)}
	}
	return Outcome{Code: http.StatusCreated, Reply: sent, Edits: []apicall.Edit{edit}}, nil
}
