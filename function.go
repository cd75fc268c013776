// Package lull is the function that `kn func` builds. LULL_FUNCTION chooses
// what it serves, so one image fits every Service.
package lull

import (
	"context"
	"net/http"
	"os"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/runtime/service"
)

// Function has the methods that func's scaffolding looks for.
type Function struct {
	started chan struct{}
	// Set before started is closed.
	service *service.Service
}

// New is called by the scaffolding, which then calls Start.
func New() *Function { return &Function{started: make(chan struct{})} }

// Start reads the settings. Requests may arrive before it has returned.
func (f *Function) Start(ctx context.Context, environment map[string]string) error {
	defer close(f.started)
	settings, err := service.FromEnvironmentWith(environment)
	if err != nil {
		return err
	}
	config, err := kubeconfig.Load("", "")
	if err != nil {
		return err
	}
	f.service, err = service.New(ctx, settings, config, functions.All(), service.NewLogger(os.Stderr, settings.LogLevel))
	return err
}

// running waits for Start, and is nil if that failed.
func (f *Function) running(ctx context.Context) *service.Service {
	select {
	case <-f.started:
		return f.service
	case <-ctx.Done():
		return nil
	}
}

// Handle answers one event.
func (f *Function) Handle(w http.ResponseWriter, r *http.Request) {
	if svc := f.running(r.Context()); svc != nil {
		svc.ServeHTTP(w, r)
		return
	}
	http.Error(w, "the function did not start: see its log", http.StatusServiceUnavailable)
}

// Ready is false while a setting is wrong. The log says which.
func (f *Function) Ready(ctx context.Context) (bool, error) {
	svc := f.running(ctx)
	return svc != nil && svc.NotReady == nil, nil
}

// Alive is true for as long as the process answers.
func (*Function) Alive(context.Context) (bool, error) { return true, nil }

// Stop flushes traces and metrics.
func (f *Function) Stop(ctx context.Context) error {
	if svc := f.running(ctx); svc != nil {
		svc.Close(ctx)
	}
	return nil
}
