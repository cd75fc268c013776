package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/net/websocket"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// extras has a second cache, of the Secrets in another namespace, and a Runnable that
// sends the key "sent" down a channel. Its result is from that cache, a variable and a file.
func (p program) extras() error {
	second, err := cache.New(p.manager.GetConfig(), cache.Options{DefaultNamespaces: map[string]cache.Config{*namespace + "-other": {}}})
	if err != nil {
		return err
	}
	channel := make(chan event.GenericEvent, 1)
	send := manager.RunnableFunc(func(context.Context) error {
		channel <- event.GenericEvent{Object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: *namespace, Name: "sent"}}}
		return nil
	})
	for _, runnable := range []manager.Runnable{second, send} {
		if err := p.manager.Add(runnable); err != nil {
			return err
		}
	}
	toNamesake := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, secret client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: *namespace, Name: secret.GetName()}}}
	})
	controller := p.controller(updatesOnly).
		WatchesRawSource(source.Kind[client.Object](second, &corev1.Secret{}, toNamesake)).
		WatchesRawSource(source.Channel(channel, &handler.EnqueueRequestForObject{}))
	return p.complete(controller, func(ctx context.Context, object *corev1.ConfigMap) (ctrl.Result, error) {
		var secrets corev1.SecretList
		if err := second.List(ctx, &secrets); err != nil {
			return ctrl.Result{}, err
		}
		mounted, err := os.ReadFile(os.Getenv("MOUNTED_FILE"))
		if err != nil {
			return ctrl.Result{}, err
		}
		return p.set(ctx, object, "out", fmt.Sprintf("%s %d", mounted, len(secrets.Items)))
	})
}

// clients stores who a client of its own is, and the type of the first event on a WebSocket.
func (p program) clients() error {
	return p.complete(p.controller(), func(ctx context.Context, object *corev1.ConfigMap) (ctrl.Result, error) {
		config := ctrl.GetConfigOrDie()
		own := kubernetes.NewForConfigOrDie(config)
		self, err := own.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		if err != nil {
			return ctrl.Result{}, err
		}
		first, err := firstEvent(config, "/api/v1/namespaces/"+object.Namespace+"/configmaps?watch=true")
		if err != nil {
			return ctrl.Result{}, err
		}
		return p.set(ctx, object, "out", self.Status.UserInfo.Username+" "+first)
	})
}

func firstEvent(config *rest.Config, path string) (eventType string, _ error) {
	socket, err := websocket.NewConfig(strings.Replace(config.Host, "http", "ws", 1)+path, config.Host)
	if err != nil {
		return "", err
	}
	socket.Header.Set("Authorization", "Bearer "+config.BearerToken)
	if socket.TlsConfig, err = rest.TLSConfigFor(config); err != nil {
		return "", err
	}
	connection, err := websocket.DialConfig(socket)
	if err != nil {
		return "", err
	}
	defer connection.Close()
	var first metav1.WatchEvent
	err = websocket.JSON.Receive(connection, &first)
	return first.Type, err
}
