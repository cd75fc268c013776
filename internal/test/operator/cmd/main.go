// The operator of Sites.
package main

import (
	"flag"
	"os"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"lull.dev/lull/internal/test/operator"
)

func main() {
	leaderElect := flag.Bool("leader-elect", false, "run one copy at a time")
	probes := flag.String("health-probe-bind-address", "0", "where to serve probes")
	logging := zap.Options{Development: true}
	logging.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logging)))

	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:                  operator.Scheme(),
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		HealthProbeBindAddress:  *probes,
		LeaderElection:          *leaderElect,
		LeaderElectionID:        "sites.web.example.com",
		LeaderElectionNamespace: os.Getenv("POD_NAMESPACE"),
	})
	exitOn(err, "unable to create the manager")
	ctx := ctrl.SetupSignalHandler()
	exitOn(operator.Setup(ctx, mgr), "unable to create the controllers")
	exitOn(mgr.Start(ctx), "problem running the manager")
}

func exitOn(err error, message string) {
	if err != nil {
		ctrl.Log.Error(err, message)
		os.Exit(1)
	}
}
