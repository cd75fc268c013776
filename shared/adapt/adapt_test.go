package adapt_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"lull.dev/lull/shared/adapt"
)

const programVariable = "BE_THE_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(programVariable) == "" {
		os.Exit(m.Run())
	}
	if err := program(); err != nil {
		panic(err)
	}
}

// oneKey is a source that needs no cluster.
type oneKey struct{}

func (oneKey) String() string { return "one key" }

func (oneKey) Start(_ context.Context, _ handler.EventHandler, queue workqueue.RateLimitingInterface, _ ...predicate.Predicate) error {
	queue.Add(ctrl.Request{NamespacedName: types.NamespacedName{Namespace: "default", Name: "blog"}})
	return nil
}

// program ends a reconcile in each of the four ways, and logs at level 0 to standard output.
func program() error {
	ctrl.SetLogger(funcr.New(func(_, line string) { fmt.Println(line) }, funcr.Options{LogCaller: funcr.All}))
	mgr, err := adapt.NewManager(&rest.Config{Host: "cluster.invalid"}, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	pass := 0
	reconciler := reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
		log := ctrl.LoggerFrom(ctx)
		if log.V(5).Enabled() {
			log.Info("The level was raised")
		}
		log.Info("Reconciling")
		log.V(5).Info("Reconcile successful")
		log.Error(errors.New("its own"), "Reconciler error")
		switch pass++; pass {
		case 1:
			return ctrl.Result{}, errors.New("two\n\"lines\"")
		case 2:
			return ctrl.Result{Requeue: true}, nil
		case 3:
			return ctrl.Result{RequeueAfter: time.Millisecond}, nil
		}
		stop()
		return ctrl.Result{}, nil
	})
	sites, err := controller.New("site", mgr, controller.Options{Reconciler: reconciler})
	if err != nil {
		return err
	}
	if err := sites.Watch(oneKey{}, nil); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func run(t *testing.T, wantCode int, variables ...string) (log, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var out, errOut strings.Builder
	command := exec.CommandContext(ctx, os.Args[0])
	command.Env = append([]string{programVariable + "=1"}, variables...)
	command.Stdout, command.Stderr = &out, &errOut
	if err := command.Run(); command.ProcessState.ExitCode() != wantCode {
		t.Fatalf("want exit code %d, got %v:\n%s%s", wantCode, err, &out, &errOut)
	}
	id := regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`)
	return id.ReplaceAllString(out.String(), "ID"), id.ReplaceAllString(errOut.String(), "ID")
}

func TestOnlyTheControllersOwnLinesAreReported(t *testing.T) {
	const key = `"controller":"site","namespace":"default","name":"blog","reconcileID":"ID"`
	var want strings.Builder
	for _, fields := range []string{
		`"Reporting"`,
		`"Starting EventSource","controller":"site","source":"one key"`,
		`"Starting workers","controller":"site"`,
		`"Reconciling",` + key, `"Reconciler error",` + key + `,"error":"two\n\"lines\""`,
		`"Reconciling",` + key, `"Reconcile done, requeueing",` + key,
		`"Reconciling",` + key, `"Reconcile done, requeueing after 1ms",` + key,
		`"Reconciling",` + key, `"Reconcile successful",` + key,
	} {
		want.WriteString(`lull-report {"level":5,"msg":` + fields + "}\n")
	}
	if _, got := run(t, 0, "LULL_REPORT=1"); got != want.String() {
		t.Errorf("want:\n%s\ngot:\n%s", &want, got)
	}
}

func TestTheProgramsLogStaysAsItWas(t *testing.T) {
	// Lines about the shutdown come in any order.
	ofReconciles := func(log string) string {
		return strings.Join(regexp.MustCompile(`.*reconcileID.*`).FindAllString(log, -1), "\n")
	}
	plain, stderr := run(t, 0)
	if stderr != "" || !strings.Contains(ofReconciles(plain), "adapt_test.go") {
		t.Fatalf("want a log with callers and no reports, got:\n%s%s", plain, stderr)
	}
	if reporting, _ := run(t, 0, "LULL_REPORT=1"); ofReconciles(reporting) != ofReconciles(plain) {
		t.Errorf("want:\n%s\ngot:\n%s", plain, reporting)
	}
}

func TestLullRunIsRefused(t *testing.T) {
	log, stderr := run(t, 2, "LULL_RUN=plan")
	if log != "" || !strings.Contains(stderr, "lull plan -- ") || !strings.Contains(stderr, "lull serve -- ") {
		t.Errorf("want the new commands and no work, got:\n%s%s", log, stderr)
	}
}
