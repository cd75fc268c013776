package operators

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"lull.dev/lull/internal/host/sandbox"
	"lull.dev/lull/shared/adapt"
)

// TestMain makes the test binary the operators' program too, which saves linking two more.
func TestMain(m *testing.M) {
	sandbox.Init()
	at := slices.IndexFunc(operators, func(o *operator) bool { return o.name == os.Getenv("OPERATOR") })
	if at < 0 {
		ctrl.SetLogger(logr.Discard())
		m.Run()
		return
	}
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	if err := operators[at].run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run is the operator's main function, with the one line changed. It handles no
// signal, so that the runner's SIGTERM gives it no more chance than SIGKILL would.
func (o *operator) run() error {
	ctx := context.Background()
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	options := ctrl.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}}
	if os.Getenv("LULL_RUN") == "" {
		// A cache can learn of a StatefulSet's status before it learns of the pod that it
		// counts. LeaderWorkerSet then waits for the next resync, by default in ten hours.
		options.Cache.SyncPeriod = new(3 * time.Second)
	}
	servesWebhooks := os.Getenv("ENABLE_WEBHOOKS") != "false"
	if servesWebhooks {
		options.WebhookServer, err = webhookServer(os.Getenv("WEBHOOK_ADDRESS"), os.Getenv("WEBHOOK_CERTS"))
		if err != nil {
			return err
		}
	}

	manager, err := adapt.NewManager(config, options)
	if err != nil {
		return err
	}
	if err := o.indexes(ctx, manager.GetFieldIndexer()); err != nil {
		return err
	}
	for _, c := range o.controllers(manager.GetClient(), manager.GetEventRecorder) {
		if err := c.reconciler.SetupWithManager(manager); err != nil {
			return err
		}
	}
	if servesWebhooks {
		if err := o.webhooks(manager); err != nil {
			return err
		}
	}
	return manager.Start(ctx)
}

func webhookServer(address, certificates string) (webhook.Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	number, err := strconv.Atoi(port)
	return webhook.NewServer(webhook.Options{Host: host, Port: number, CertDir: certificates}), err
}
