// Package bridge lets an API server on this machine call the webhooks of an operator in a sandbox.
//
// Such an API server cannot reach a Service, and no issuer or kubelet keeps the operator's certificate
// in step with a caBundle. So each webhook configuration is kept with its webhooks muted, for the
// operator to manage as it likes, and a twin leads to a server that has a certificate of ours.
package bridge

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/host/apicall"
	"lull.dev/lull/internal/stored/declaration"
)

// muting names the match condition that no request meets.
const muting = "lull.dev/muted"

// Bridge passes the API server's calls on to the webhooks of one operator.
type Bridge struct {
	// Operator needs only its Namespace and its Webhooks.
	Operator declaration.Operator
	// Address is where the API server finds the bridge. Certificate and Key are valid for it, and in PEM.
	Address          string
	Certificate, Key []byte
}

// Mute keeps the API server from calling the webhooks of a configuration. It leaves any other object alone.
func Mute(object *unstructured.Unstructured) {
	Unmute(object)
	for _, hook := range hooksOf(object) {
		conditions, _ := hook["matchConditions"].([]any)
		hook["matchConditions"] = append(conditions, map[string]any{"name": muting, "expression": "false"})
	}
}

// Unmute is the reverse of [Mute].
func Unmute(object *unstructured.Unstructured) {
	for _, hook := range hooksOf(object) {
		conditions, _ := hook["matchConditions"].([]any)
		conditions = slices.DeleteFunc(conditions, func(condition any) bool {
			fields, _ := condition.(map[string]any)
			return fields["name"] == muting
		})
		if hook["matchConditions"] = conditions; len(conditions) == 0 {
			delete(hook, "matchConditions")
		}
	}
}

// hooksOf gives a configuration's webhooks as the object's own maps, so that editing them keeps the fields of a newer Kubernetes.
func hooksOf(object *unstructured.Unstructured) (hooks []map[string]any) {
	if object == nil || object.GroupVersionKind().Group != admissionv1.GroupName {
		return nil
	}
	listed, _ := object.Object["webhooks"].([]any)
	for _, each := range listed {
		if hook, ok := each.(map[string]any); ok {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// Twin gives a configuration with those of an object's webhooks that the operator serves, or nil if there are none.
func (b Bridge) Twin(object *unstructured.Unstructured) *unstructured.Unstructured {
	var served []any
	for _, hook := range hooksOf(object.DeepCopy()) {
		if b.redirect(hook) {
			served = append(served, hook)
		}
	}
	if len(served) == 0 {
		return nil
	}
	twin := &unstructured.Unstructured{Object: map[string]any{"webhooks": served}}
	twin.SetGroupVersionKind(object.GroupVersionKind())
	twin.SetName(object.GetName() + ".lull")
	return twin
}

// Converting gives a CRD whose conversion leads to the bridge, or nil if the operator converts nothing for it.
func (b Bridge) Converting(crd *unstructured.Unstructured) *unstructured.Unstructured {
	crd = crd.DeepCopy()
	found, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "conversion", "webhook")
	if hook, _ := found.(map[string]any); !b.redirect(hook) {
		return nil
	}
	return crd
}

// redirect points a webhook at the bridge if the operator serves it, and reports whether it did.
func (b Bridge) redirect(hook map[string]any) bool {
	service := func(field string) string {
		value, _, _ := unstructured.NestedString(hook, "clientConfig", "service", field)
		return value
	}
	if service("namespace") != b.Operator.Namespace || !b.Operator.HasWebhook(service("name")) {
		return false
	}
	hook["clientConfig"] = map[string]any{
		"url": "https://" + b.Address + "/" + service("name") + service("path"), "caBundle": base64.StdEncoding.EncodeToString(b.Certificate),
	}
	return true
}

// Dial reaches the port on which the operator serves a webhook.
type Dial func(ctx context.Context, webhook declaration.Webhook) (net.Conn, error)

// Serve passes calls on, until ctx ends.
func (b Bridge) Serve(ctx context.Context, listener net.Listener, dial Dial) error {
	pair, err := tls.X509KeyPair(b.Certificate, b.Key)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	for _, webhook := range b.Operator.Webhooks {
		proxy := http.StripPrefix("/"+webhook.Service, &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "https", strings.Join([]string{webhook.Service, b.Operator.Namespace, "svc"}, "."), ""
			},
			Transport: &http.Transport{
				DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, webhook) },
				// The other end is a process that we started, with whatever certificate it has.
				TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
			},
			ErrorLog: apicall.Silent,
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				http.Error(w, "the operator gave no answer: "+err.Error(), http.StatusBadGateway)
			},
		})
		routes.Handle("/"+webhook.Service, proxy)
		routes.Handle("/"+webhook.Service+"/", proxy)
	}
	context.AfterFunc(ctx, apicall.Serve(listener, pair, routes))
	return nil
}
