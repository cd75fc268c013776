// Package marker is podstatus written the usual way, on controller-runtime, for
// the benchmark to measure lull against. It runs with no leader election and no
// metrics server, either of which could only slow its start.
package marker

import (
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// tunedParallelism is lull's default concurrency.
const tunedParallelism = 16

// NewManager is ctrl.NewManager, or what takes its place.
type NewManager func(*rest.Config, ctrl.Options) (ctrl.Manager, error)

// Main is the whole program.
func Main(newManager NewManager) {
	tuned := flag.Bool("tuned", false, "filter the cache by label, strip managed fields, and work in parallel")
	ownIndex := flag.Bool("own-index", false, "find a node's pods by an index that the API server does not know, and by nothing else")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil)))
	if err := run(newManager, *tuned, *ownIndex); err != nil {
		fmt.Fprintln(os.Stderr, "peer:", err)
		os.Exit(1)
	}
}

func run(newManager NewManager, tuned, ownIndex bool) error {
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
	manager, err := newManager(config, options)
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	r := &reconciler{Client: manager.GetClient(), parallelism: parallelism, ownIndex: ownIndex}
	if err := r.register(ctx, manager); err != nil {
		return err
	}
	return manager.Start(ctx)
}
