package inputs

import (
	"context"
	"fmt"
	"maps"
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
	install, err := in.Install(names, in.Environment, func(file *config.File) { file.Source = config.QuietSource })
	if err != nil {
		return options, err
	}
	connection, err := in.Connect(ctx, install.Namespace)
	if err != nil {
		return options, err
	}
	options.Config = connection.Config
	var plain []string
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
			plain = append(plain, fn.Name)
			options.Functions[config.QuietSource] = append(options.Functions[config.QuietSource], fn)
		}
	}
	if len(plain) == 0 {
		return options, nil
	}
	// A function's default sweep period depends on the source, and an operator can have only the quiet one.
	stock, err := in.Install(plain, in.Environment, func(file *config.File) {
		file.Source, file.Functions = config.StockSource, maps.Clone(file.Functions)
		maps.DeleteFunc(file.Functions, func(_ string, options config.Options) bool { return options.Operator != nil })
	})
	if err == nil {
		options.Functions[config.StockSource] = slices.Concat(stock.Selected, stock.Skipped)
	}
	return options, err
}
