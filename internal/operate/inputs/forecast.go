package inputs

import (
	"context"
	"slices"
	"time"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/record"
)

// Forecast gives the cluster, the functions and the timers of a sample. A name
// may be that of another program's installed function.
func (in Inputs) Forecast(ctx context.Context, names []string) (forecast.Options, error) {
	options := forecast.Options{Functions: map[string][]config.Function{}, Timers: map[string]record.Timers{}}
	names = in.NamesOrEnvironment(names)
	if _, err := in.readFileOnce(); err != nil {
		return options, err
	}
	own := in.Functions
	if _, _, err := engine.Select(own, names); err != nil && in.File == "" {
		in.Functions, err = in.WithDeclared(ctx, names...)
		if err != nil {
			return options, err
		}
	}
	// A function's default sweep period depends on the source.
	var install *config.Install
	for _, source := range []string{config.StockSource, config.QuietSource} {
		var err error
		install, err = in.Install(names, in.Environment, func(file *config.File) { file.Source = source })
		if err != nil {
			return options, err
		}
		// Watches are known before a function's required settings are.
		options.Functions[source] = slices.Concat(install.Selected, install.Skipped)
	}
	connection, err := in.Connect(ctx, install.Namespace)
	if err != nil {
		return options, err
	}
	options.Config = connection.Config
	for _, fn := range install.Selected {
		if hasName(own, fn.Name) {
			continue
		}
		timers, err := operatorsTimers(ctx, connection, install.File, fn)
		if len(timers) > 0 {
			options.Timers[fn.Name] = timers
		}
		if err != nil {
			connection.Log.WarnContext(ctx, "The timers of "+fn.Name+" are not counted:", "error", err)
		}
	}
	return options, nil
}

// operatorsTimers come from a plan if the operator can run here, and else from its Lease.
func operatorsTimers(ctx context.Context, c installed.Connection, file config.File, fn config.Function) (record.Timers, error) {
	if fn.Binary == "" {
		declared, err := declaration.Get(ctx, c.Cluster, c.Namespace, fn.Name)
		if declared == nil || !declared.Adapted {
			return nil, err
		}
		stored, err := record.ReadWhole(ctx, c.Cluster, c.Namespace, fn.Name)
		return stored.Timers, err
	}
	c.Log.InfoContext(ctx, "Planning "+fn.Name+", to learn its timers.")
	planned, err := c.PlanOperator(ctx, fn, file, nil)
	now := c.Clock.Now()
	var timers []record.Timer
	for _, timer := range planned.Timers {
		// One that fell due during the plan was short.
		at := slices.MaxFunc([]time.Time{timer.At, now.Add(time.Second)}, time.Time.Compare)
		timers = append(timers, record.NewTimer(timer.Key, now, at))
	}
	return record.Timers{}.With(timers...), err
}
