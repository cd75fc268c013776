package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/host/replica"
	"lull.dev/lull/internal/runtime/report"
)

const (
	// unusedCRDs are in groups of ten, as a cloud provider's are.
	unusedCRDs, crdsPerGroup = 500, 10
	fieldsPerCRD             = 50
)

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// measurePlan plans the default peer, unchanged, when one pod has a mark that it should not.
func (c *cluster) measurePlan(ctx context.Context, into *sizeResults, o options) error {
	if err := c.buildPeer(ctx); err != nil {
		return err
	}
	into.Plan = &planResults{}
	if err := c.setMark(ctx, 0, marked); err != nil {
		return err
	}
	// One run will do, since it is long and its targets are wide. The other parts need a healthy cluster, even after a failure.
	if err := errors.Join(c.plan(ctx, &into.Plan.Whole), c.setMark(ctx, 0, unmarked)); err != nil || c.nodes == fewNodes {
		return err
	}
	return c.planSmall(ctx, into.Plan, o.rounds)
}

// planSmall takes turns between an empty copy and two clusters that differ only in their CRDs.
func (c *cluster) planSmall(ctx context.Context, into *planResults, rounds int) error {
	progress("starting two small clusters, one with %d CRDs", unusedCRDs)
	plain, err := c.startSmall(ctx, 0)
	if err != nil {
		return err
	}
	defer plain.stop()
	crowded, err := c.startSmall(ctx, unusedCRDs)
	if err != nil {
		return err
	}
	defer crowded.stop()
	for range rounds {
		began := time.Now()
		empty, err := replica.Start(ctx, plain.Config, replica.Options{})
		if err != nil {
			return err
		}
		into.EmptyCopy = append(into.EmptyCopy, milliseconds(time.Since(began)))
		empty.Stop()
		if err := plain.plan(ctx, &into.Small); err != nil {
			return err
		}
		if err := crowded.plan(ctx, &into.WithCRDs); err != nil {
			return err
		}
	}
	return nil
}

// startSmall gives a cluster with one node, one pod, some CRDs and nothing of lull's.
func (c *cluster) startSmall(ctx context.Context, definitions int) (_ *cluster, err error) {
	small := &cluster{programs: c.programs, dir: c.dir}
	small.ControlPlane, err = controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return nil, err
	}
	err = small.connect()
	if err == nil {
		err = small.fillSmall(ctx, c.newPod(offloaded, podName(failing, 0), failing), definitions)
	}
	if err != nil {
		small.stop()
		return nil, err
	}
	return small, nil
}

func (c *cluster) fillSmall(ctx context.Context, pod *corev1.Pod, definitions int) error {
	if err := c.applier.Apply(ctx, fmt.Appendf(nil, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", pod.Namespace)); err != nil {
		return err
	}
	if err := c.addNode(ctx, failing); err != nil {
		return err
	}
	pod.Labels[markLabel] = "true"
	if err := c.store.putPods(ctx, []*corev1.Pod{pod}); err != nil {
		return err
	}
	return inParallel(ctx, 0, definitions, c.addUnusedCRD)
}

// addUnusedCRD returns once the kind is served.
func (c *cluster) addUnusedCRD(ctx context.Context, i int) error {
	var fields []string
	for field := range fieldsPerCRD {
		fields = append(fields, fmt.Sprintf("field%d: {type: string, description: %s}", field, strings.Repeat("Some words. ", 10)))
	}
	kind := schema.GroupVersionResource{Group: fmt.Sprintf("g%d.example.com", i/crdsPerGroup), Version: "v1", Resource: fmt.Sprintf("thing%ds", i)}
	text := strings.NewReplacer("GROUP", kind.Group, "PLURAL", kind.Resource, "KIND", fmt.Sprint("Thing", i), "FIELDS", strings.Join(fields, ", ")).
		Replace(string(fixture("unused-crd.yaml")))
	var crd unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &crd); err != nil {
		return err
	}
	if _, err := c.applier.Dynamic.Resource(crds).Create(ctx, &crd, metav1.CreateOptions{}); err != nil {
		return err
	}
	return await(ctx, crd.GetName(), func(ctx context.Context) (bool, error) {
		return kubeconfig.Probe(ctx, c.Config, path.Join("/apis", kind.Group, kind.Version, kind.Resource)) == nil, nil
	})
}

// plan runs the command from start to exit. It fails unless the plan is the one patch, and whole.
func (c *cluster) plan(ctx context.Context, into *planSamples) error {
	if err := c.collectGarbage(ctx); err != nil {
		return err
	}
	var output, log bytes.Buffer
	//nolint:noctx // It is stopped below, with time to remove its copy.
	command := exec.Command(c.programs.lull, "plan", "--kubeconfig", c.Kubeconfig, "-o", "json", "--", c.programs.peer)
	command.Stdout, command.Stderr = &output, &log
	began := time.Now()
	running, err := child.Start(command)
	if err != nil {
		return err
	}
	defer running.Stop(waitLimit)
	family, err := watchFamily(ctx, running)
	if err != nil {
		return err
	}
	took := time.Since(began)
	var planned report.Report
	if json.Unmarshal(output.Bytes(), &planned) != nil || command.ProcessState.ExitCode() != 1 ||
		len(planned.Unseen) > 0 || len(planned.Changes) != 1 || planned.Changes[0].Object.Name != podName(failing, 0) {
		return fmt.Errorf("%s did not plan the one patch: %s: %.2000s\n%.2000s", command, command.ProcessState, &output, &log)
	}
	return into.add(took, family)
}
