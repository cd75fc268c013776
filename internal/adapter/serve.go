package adapter

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// latePoll is how often the queues are looked at between events.
const latePoll = 250 * time.Millisecond

// serve is `lull serve` for the program.
func (m *sleepingManager) serve(ctx context.Context) error {
	settings, log := m.settings.Settings, m.program.outside.log
	settings.Program = m.program
	fn, err := m.program.function(settings.Functions)
	if err != nil {
		return err
	}
	svc, err := service.New(ctx, settings, m.config, []*function.Function{fn}, log)
	if err != nil {
		return err
	}
	defer svc.Close(ctx)
	if svc.NotReady != nil {
		return svc.NotReady
	}
	listener, err := service.Listen(ctx, settings.Address)
	if err != nil {
		return err
	}
	log.InfoContext(ctx, "listening", "address", listener.Addr().String(), "function", settings.Functions, "mode", settings.Mode)

	serving, stop := context.WithCancel(ctx)
	var refusal error
	var attending sync.WaitGroup
	attending.Go(func() {
		defer stop()
		refusal = m.attend(serving, svc.Set.Engines[0], log)
	})
	err = service.Serve(serving, listener, svc)
	stop()
	attending.Wait()
	return errors.Join(refusal, err)
}

// attend runs the keys that handlers have queued with a delay. Nothing stores
// those, so one that is not due before the process ends waits for a sweep. It
// returns early if the program adds something that cannot sleep.
func (m *sleepingManager) attend(ctx context.Context, e *engine.Engine, log *slog.Logger) error {
	ticker := time.NewTicker(latePoll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-m.setup.late:
			return err
		case <-ticker.C:
		}
		keys := m.program.lateKeys()
		if len(keys) == 0 {
			continue
		}
		result, err := e.HandleKeys(context.WithoutCancel(ctx), keys, sources.Hint{Timer: true}, false)
		for _, change := range result.Changes {
			log.InfoContext(ctx, report.Line(change), "function", e.Name)
		}
		if err != nil {
			log.ErrorContext(ctx, "a delayed key failed, and will be tried again", "function", e.Name, "error", redact.Text(err.Error()))
		}
	}
}
