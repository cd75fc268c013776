// Package adapt lets lull see the reconciles of a controller-runtime operator
// that has no --zap-log-level flag, and so tell when it may sleep:
//
//	mgr, err := adapt.NewManager(cfg, options) // was ctrl.NewManager(cfg, options)
//
// An operator with that flag, as Kubebuilder makes them, does not need it.
// It is a module of its own, which works with controller-runtime from v0.17
// and raises no dependency's version.
package adapt

import (
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	// reportVariable is set by lull, when it reads the operator's standard error.
	reportVariable = "LULL_REPORT"
	// runVariable is refused, since an operator that ignored LULL_RUN=plan would write.
	runVariable = "LULL_RUN"
)

// NewManager is ctrl.NewManager. When lull runs the operator, the manager's
// controllers also report each reconcile on standard error, and the operator's own
// log stays as it was. A controller with a LogConstructor of its own reports only
// if that starts from the manager's GetLogger.
//
// If the variable LULL_RUN is set, it ends the operator with exit code 2.
func NewManager(config *rest.Config, options manager.Options) (manager.Manager, error) {
	if os.Getenv(runVariable) != "" {
		fmt.Fprintf(os.Stderr, "%s is no longer read, so unset it. To see what this program would change, run `lull plan -- %[2]s`. "+
			"To let it sleep, run `lull serve -- %[2]s`, as the Service from `lull manifests` does.\n", runVariable, os.Args[0])
		os.Exit(2)
	}
	if os.Getenv(reportVariable) == "" {
		return manager.New(config, options)
	}
	if options.Logger.GetSink() == nil {
		options.Logger = log.Log
	}
	options.Logger = withReports(options.Logger)
	mgr, err := manager.New(config, options)
	if err == nil {
		report{Message: "Reporting"}.write()
	}
	return mgr, err
}
