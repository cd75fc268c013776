package adapter

import (
	"fmt"

	"github.com/go-logr/logr/funcr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"lull.dev/lull/internal/runtime/service"
)

// reportLevel is that at which controller-runtime logs the start and the end of each reconcile.
const reportLevel = 5

// withReports has a program that lull runs whole log its reconciles, whatever its own logger would.
func withReports(options manager.Options, process Process) manager.Options {
	if process.word(service.ReportVariable) != "" {
		options.Logger = funcr.NewJSON(func(line string) { fmt.Fprintln(process.Stderr, line) }, funcr.Options{Verbosity: reportLevel})
		options.Controller.Logger = options.Logger
	}
	return options
}
