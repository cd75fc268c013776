// Command quirks is a controller-runtime program with one of the habits that make
// an operator hard to put to sleep. It knows nothing of lull. Its objects are
// ConfigMaps, its results are in their data, and its children are Secrets.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

var (
	quirk     = flag.String("quirk", "", "the habit")
	namespace = flag.String("namespace", "", "where its objects and its Lease are")
	label     = flag.String("label", "", "watch the objects of every namespace that have this label")
	journal   = flag.String("journal", os.DevNull, "the file in which it notes what it does")
	elects    = flag.Bool("leader-elect", false, "run one copy at a time")
	silent    = flag.Bool("silent", false, "log nothing")

	started = time.Now()
)

func main() {
	var logging zap.Options
	logging.BindFlags(flag.CommandLine)
	flag.Parse()
	logger := zap.New(zap.UseFlagOptions(&logging))
	if *silent {
		logger = logr.Discard()
	}
	ctrl.SetLogger(logger)
	note("start")
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	setup, known := quirks[*quirk]
	if !known {
		return fmt.Errorf("there is no quirk %q", *quirk)
	}
	watched := cache.Options{DefaultNamespaces: map[string]cache.Config{*namespace: {}}}
	if *label != "" {
		watched = cache.Options{DefaultLabelSelector: labels.SelectorFromSet(labels.Set{*label: ""})}
	}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Cache: watched, Metrics: metricsserver.Options{BindAddress: "0"}, WebhookServer: webhookServer(),
		LeaderElection: *elects, LeaderElectionID: "leader", LeaderElectionNamespace: *namespace,
		// No test waits this long, so each wake shows that the Lease was given up.
		LeaseDuration: new(time.Hour),
	})
	if err != nil {
		return err
	}
	if err := setup(program{manager, manager.GetClient()}); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

// note stands for a call to something outside the cluster.
func note(words ...any) {
	file, err := os.OpenFile(*journal, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	fmt.Fprintln(file, words...)
}
