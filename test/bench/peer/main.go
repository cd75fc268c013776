// Command peer is podstatus written the usual way, on controller-runtime, for
// the benchmark to measure lull against. It runs with no leader election and no
// metrics server, either of which could only slow its start. It links nothing of lull's.
package main

import (
	"flag"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// tunedParallelism is lull's default concurrency.
const tunedParallelism = 16

func main() {
	tuned := flag.Bool("tuned", false, "filter the cache by label, strip managed fields, and work in parallel")
	stamps := flag.Bool("stamps", false, "label each ConfigMap, and do nothing else")
	var logging zap.Options
	logging.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logging)))
	if err := run(*tuned, *stamps); err != nil {
		fmt.Fprintln(os.Stderr, "peer:", err)
		os.Exit(1)
	}
}

func run(tuned, stamps bool) error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	options, parallelism := ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}}, 1
	if tuned {
		parallelism = tunedParallelism
		// As in lull: on a fast network it costs more than it saves.
		config.DisableCompression = true
		options.Cache = cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Node{}: {Label: labels.SelectorFromSet(labels.Set{nodeTypeLabel: virtualType})},
				&corev1.Pod{}:  {Label: labels.SelectorFromSet(labels.Set{offloadedLabel: "true"})},
			},
		}
	}
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	if stamps {
		err = ctrl.NewControllerManagedBy(manager).For(&corev1.ConfigMap{}).Complete(stamper{manager.GetClient()})
	} else {
		err = (&reconciler{Client: manager.GetClient(), parallelism: parallelism}).register(ctx, manager)
	}
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}
