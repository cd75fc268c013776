// Package serve makes of some functions the handler that `kn func` builds.
// LULL_FUNCTION chooses which of them it serves, so one image fits every Service.
package serve

import (
	"context"
	"net/http"
	"os"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
)

// Handler has the methods that func's scaffolding looks for.
type Handler struct {
	functions []*function.Function
	started   chan struct{}
	// Set before started is closed.
	service *service.Service
}

// New is what a module's root package returns from its own New, which func's
// scaffolding calls. [Handler.Start] reports what is wrong with the functions.
func New(functions ...*function.Function) *Handler {
	return &Handler{functions: functions, started: make(chan struct{})}
}

// Start reads the settings. Call it once. Requests that arrive before it has
// returned wait for it.
func (h *Handler) Start(ctx context.Context, environment map[string]string) error {
	defer close(h.started)
	if err := service.CheckFunctions(h.functions); err != nil {
		return err
	}
	settings, err := service.FromEnvironmentWith(environment)
	if err != nil {
		return err
	}
	config, err := kubeconfig.Load("", "")
	if err != nil {
		return err
	}
	h.service, err = service.New(ctx, settings, config, h.functions, service.NewLogger(os.Stderr, settings.LogLevel))
	return err
}

// running waits for Start, and is nil if that failed.
func (h *Handler) running(ctx context.Context) *service.Service {
	select {
	case <-h.started:
		return h.service
	case <-ctx.Done():
		return nil
	}
}

// Handle answers one event.
func (h *Handler) Handle(w http.ResponseWriter, r *http.Request) {
	svc := h.running(r.Context())
	if svc == nil {
		http.Error(w, "the function did not start: see its log", http.StatusServiceUnavailable)
		return
	}
	svc.ServeHTTP(w, r)
}

// Ready is false while a setting is wrong. The log says which.
func (h *Handler) Ready(ctx context.Context) (bool, error) {
	svc := h.running(ctx)
	return svc != nil && svc.NotReady == nil, nil
}

// Alive is true for as long as the process answers.
func (*Handler) Alive(context.Context) (bool, error) { return true, nil }

// Stop flushes traces and metrics.
func (h *Handler) Stop(ctx context.Context) error {
	svc := h.running(ctx)
	if svc != nil {
		svc.Close(ctx)
	}
	return nil
}
