package inputs

import (
	"context"
	"fmt"
	"slices"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/runtime/engine"
)

// Forecast gives the cluster, the functions and the operators of a sample. A name
// may be that of another program's installed function.
func (in Inputs) Forecast(ctx context.Context, names []string) (forecast.Options, error) {
	options := forecast.Options{Functions: map[string][]config.Resolved{}}
	names = in.NamesOrEnvironment(names)
	own := in.Functions
	if _, _, err := engine.Select(own, names); err != nil && in.File == "" {
		in.Functions, err = in.withDeclared(ctx, names...)
		if err != nil {
			return options, err
		}
	}
	in.Overrides.Source = config.QuietSource
	install, err := in.Install(names)
	if err != nil {
		return options, err
	}
	connection, err := in.Connect(ctx, install.Namespace)
	if err != nil {
		return options, err
	}
	options.Config = connection.Config
	// Watches are known before a function's required settings are.
	for _, fn := range slices.Concat(install.Selected, install.Skipped) {
		var operator *forecast.Operator
		if !hasName(own, fn.Name) {
			operator, err = connection.OperatorToForecast(ctx, fn, install.File)
		}
		switch {
		case err != nil:
			return options, fmt.Errorf("%s: %w", fn.Name, err)
		case operator != nil:
			options.Operators = append(options.Operators, *operator)
		default:
			options.Functions[config.QuietSource] = append(options.Functions[config.QuietSource], fn)
			fn.SweepEvery = fn.StockSweepEvery
			options.Functions[config.StockSource] = append(options.Functions[config.StockSource], fn)
		}
	}
	return options, nil
}
