// Package demo breaks a real, local cluster and shows functions repair it.
// Nothing in it is a recording: each step is checked against the API server.
package demo

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// chapters has one story for each function. A story sets its scene, calls
// stage.start, and ends with stage.expectAsleep. It finds no pod and no node.
var chapters = map[string]func(*stage){
	operator.Name:   playOperator,
	"podstatus":     playPodStatus,
	"flowconfig":    playFlowConfig,
	"nodepodprobe":  playNodePodProbe,
	"workloadguard": playWorkloadGuard,
	"vpcnode":       playVPCNode,
}

// idle is far below Knative's least window, to keep the demo short.
const idle = 600 * time.Millisecond

const whatNext = `
== What to try next ==

  make install                    put lull on your PATH
  lull up podstatus               the same cluster, for you to break: docs/guides/replay.md
  lull plan --from OPERATOR.yaml  what an upgrade would do in your cluster: docs/guides/preview.md
  lull init NAME --operator       put an operator of yours to sleep: docs/guides/sleep.md
  lull create DIR                 write a function: docs/guides/write-a-function.md

docs/getting-started.md installs lull on kind with real Knative.
`

// Options say what to play, and where to tell it.
type Options struct {
	Known []*function.Function
	// Names choose functions. None means all that have a chapter.
	Names []string
	// Operator is the folder of the sample operator, built. Without it, its chapter is left out.
	Operator      string
	Executable    string
	Out, Progress io.Writer
}

// Play fails at the first step that does not happen.
func Play(ctx context.Context, options Options) error {
	selected, all, err := engine.Select(options.Known, options.Names)
	if err != nil {
		return err
	}
	if index := slices.IndexFunc(selected, hasNoChapter); index >= 0 && !all {
		return fmt.Errorf("%s has no chapter in the demo: try it with lull up", selected[index].Name)
	}
	played := slices.DeleteFunc(slices.Clone(selected), hasNoChapter)
	var names []string
	for _, fn := range played {
		names = append(names, fn.Name)
	}
	install, err := config.Default().Resolve(options.Known, names, nil)
	if err != nil {
		return err
	}
	if options.Operator != "" {
		if err := checkOperator(options.Operator); err != nil {
			return err
		}
		played = append([]*function.Function{operator}, played...)
	}
	// Every CRD comes first: once admission has checked an owner, it takes up to 30 s to learn of another kind.
	plane, err := runner.StartCluster(ctx, options.Progress, install)
	if err != nil {
		return err
	}
	defer plane.Stop()
	for _, fn := range played {
		if err := playChapter(ctx, options, plane, fn); err != nil {
			return fmt.Errorf("demo of %s: %w", fn.Name, err)
		}
	}
	fmt.Fprintln(options.Out, "\nEvery step was checked against a real API server.")
	if all && options.Operator == "" {
		fmt.Fprintln(options.Out, operatorLeftOut)
	}
	fmt.Fprint(options.Out, whatNext)
	return nil
}

func hasNoChapter(fn *function.Function) bool { return chapters[fn.Name] == nil }

func playChapter(ctx context.Context, options Options, plane *controlplane.ControlPlane, fn *function.Function) error {
	applier, err := apply.New(plane.Config)
	if err != nil {
		return err
	}
	cluster, err := kube.Connect(plane.Config, config.DefaultConcurrency)
	if err != nil {
		return err
	}
	s := &stage{
		Options: options, ctx: ctx, function: fn, file: config.Default(),
		plane: plane, applier: applier, client: cluster.NewClient(kube.Apply),
	}
	s.file.Mode = string(kube.Apply)
	s.print("\n== %s: %s ==", fn.Name, fn.Summary)
	chapters[fn.Name](s)
	s.close()
	s.removeAll(kube.Pods.Kind)
	s.removeAll(kube.Nodes.Kind)
	return s.err
}
