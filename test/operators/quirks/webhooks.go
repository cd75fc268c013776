package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"flag"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

var (
	webhookPort = flag.Int("webhook-port", webhook.DefaultPort, "where it serves its webhooks")
	certDir     = flag.String("cert-dir", "", "the folder of its certificate")
	listenAfter = flag.Duration("listen-after", 0, "how long its start takes")
	widgets     = flag.Bool("widgets", false, "watch Widgets too, in the version that is not stored")
)

func webhookServer() webhook.Server {
	return webhook.NewServer(webhook.Options{Port: *webhookPort, TLSOpts: []func(*tls.Config){func(config *tls.Config) {
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return loadCertificate() }
	}}})
}

func loadCertificate() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(filepath.Join(*certDir, corev1.TLSCertKey), filepath.Join(*certDir, corev1.TLSPrivateKeyKey))
	return &pair, err
}

// webhooks gives each object a default input, refuses the input "bad", and converts Widgets. Its own writes pass them too.
func (p program) webhooks() error {
	time.Sleep(*listenAfter)
	if *rotateAfter > 0 {
		if err := p.rotate(); err != nil {
			return err
		}
	}
	if _, err := loadCertificate(); err != nil {
		return err
	}
	server := p.manager.GetWebhookServer()
	server.Register("/mutate", admit(func(raw []byte, object *corev1.ConfigMap) admission.Response {
		if object.Data == nil {
			object.Data = map[string]string{"in": "default"}
		}
		changed, _ := json.Marshal(object)
		return admission.PatchResponseFromRaw(raw, changed)
	}))
	server.Register("/validate", admit(func(_ []byte, object *corev1.ConfigMap) admission.Response {
		return admission.ValidationResponse(object.Data["in"] != "bad", "that input is bad")
	}))
	server.Register("/convert", http.HandlerFunc(convert))
	controller := p.controller()
	if *widgets {
		widget := &unstructured.Unstructured{}
		widget.SetAPIVersion(*namespace + ".example.com/v2")
		widget.SetKind("Widget")
		controller.Watches(widget, &handler.EnqueueRequestForObject{})
	}
	return p.complete(controller, p.echo)
}

func admit(judge func(raw []byte, object *corev1.ConfigMap) admission.Response) *admission.Webhook {
	return &admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		var object corev1.ConfigMap
		if err := json.Unmarshal(request.Object.Raw, &object); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		return judge(request.Object.Raw, &object)
	})}
}

// widget has a size in v1, which v2 calls its width.
type widget struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Size                         int `json:"size,omitempty"`
	Width                        int `json:"width,omitempty"`
}

func convert(w http.ResponseWriter, request *http.Request) {
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		var object widget
		_ = json.Unmarshal(raw.Raw, &object) // The API server has checked it.
		object.APIVersion, object.Size, object.Width = review.Request.DesiredAPIVersion, object.Size+object.Width, 0
		if strings.HasSuffix(object.APIVersion, "/v2") {
			object.Size, object.Width = 0, object.Size
		}
		converted, _ := json.Marshal(object)
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Raw: converted})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // The API server reports an answer that was cut short.
}
