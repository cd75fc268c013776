package adapter

import (
	"context"
	"net/http"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// webhookManager is the part of a program that stays awake: a plain manager,
// with its cache, webhooks and other Runnables, and none of its controllers.
type webhookManager struct{ manager.Manager }

func newWebhookManager(config *rest.Config, options manager.Options) (manager.Manager, error) {
	// With the program's own Lease, it could keep a plain copy's controllers from running.
	if options.LeaderElectionID != "" {
		options.LeaderElectionID += "-webhooks"
	}
	plain, err := manager.New(config, options)
	if err != nil {
		return nil, err
	}
	return webhookManager{plain}, nil
}

// Add drops a controller.
func (m webhookManager) Add(runnable manager.Runnable) error {
	if isController(runnable) {
		return nil
	}
	return m.Manager.Add(runnable)
}

// webhookRegistry is the webhook server of the part that sleeps. Many programs
// configure a server and register nothing, so only a registration counts.
type webhookRegistry struct{ registered func(path string) }

func (w *webhookRegistry) Register(path string, _ http.Handler) { w.registered(path) }
func (*webhookRegistry) NeedLeaderElection() bool               { return false }
func (*webhookRegistry) Start(context.Context) error            { return nil }
func (*webhookRegistry) StartedChecker() healthz.Checker        { return healthz.Ping }

// WebhookMux is empty, so the builder takes each path to be free.
func (*webhookRegistry) WebhookMux() *http.ServeMux { return http.NewServeMux() }
