package demo

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/fielddiff"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

const (
	editFile = "site.yaml"
	// exitChanges is how lull plan ends when it has seen everything, and something would change.
	exitChanges = 1
)

// preview runs lull plan for an edit, as the account that can only read, and prints the plan.
func (s *stage) preview(edit string) (planned report.Report) {
	credentials := filepath.Join(s.dir, "kubeconfig")
	s.await("the account can read", func() (bool, error) {
		account, err := s.applier.As(s.ctx, metav1.NamespaceDefault, "reader")
		if err != nil {
			return false, err
		}
		return kubeconfig.Probe(s.ctx, account, "/api/v1/services") == nil, kubeconfig.Write(credentials, account)
	})
	s.do(func() error { return os.WriteFile(filepath.Join(s.dir, editFile), []byte(edit), 0o600) })
	s.do(func() (err error) {
		flags := []string{"--apply", editFile}
		if s.allowNetwork {
			flags = append(flags, "--allow-network")
		}
		s.print("  $ lull plan %s -- %s", strings.Join(flags, " "), operatorBinary)
		planned, err = s.runPlan(append(flags, "--kubeconfig", credentials))
		return err
	})
	s.do(func() error {
		var text strings.Builder
		err := planned.Write(terminal.Screen{Out: &text})
		for line := range strings.Lines(text.String()) {
			s.print("%s", strings.TrimRight("  "+line, " \n"))
		}
		return err
	})
	return planned
}

// runPlan asks for JSON, so that one run gives both what is shown and what is checked.
func (s *stage) runPlan(flags []string) (planned report.Report, err error) {
	binary, err := filepath.Abs(filepath.Join(s.Operator, operatorBinary))
	if err != nil {
		return planned, err
	}
	var output, log bytes.Buffer
	//nolint:noctx // It is stopped below, with time to remove its copy.
	command := exec.Command(s.Executable, slices.Concat([]string{"plan", "-o", "json"}, flags, []string{"--", binary})...)
	command.Dir, command.Stdout, command.Stderr = s.dir, &output, &log
	running, err := child.Start(command)
	if err != nil {
		return planned, err
	}
	defer running.Stop(stepTimeout)
	select {
	case <-running.Exited:
	case <-s.ctx.Done():
		return planned, s.ctx.Err()
	}
	if command.ProcessState.ExitCode() != exitChanges {
		return planned, fmt.Errorf("lull plan should have found changes, and ended with %s: %s%s", command.ProcessState, &log, &output)
	}
	return planned, json.Unmarshal(output.Bytes(), &planned)
}

// snapshot has the content of every object that the operator may write.
type snapshot map[kube.Ref]map[string]any

func (s *stage) snapshot() snapshot {
	objects, core := snapshot{}, corev1.SchemeGroupVersion
	for _, resource := range []schema.GroupVersionResource{
		sites, appsv1.SchemeGroupVersion.WithResource("deployments"),
		core.WithResource("services"), core.WithResource("secrets"), core.WithResource("pods"),
	} {
		s.do(func() error {
			list, err := s.applier.Dynamic.Resource(resource).Namespace(metav1.NamespaceDefault).List(s.ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			for _, object := range list.Items {
				// A plan leaves out the server's own bookkeeping.
				object.SetManagedFields(nil)
				object.SetResourceVersion("")
				object.SetGeneration(0)
				objects[kube.Ref{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}] = object.Object
			}
			return nil
		})
	}
	return objects
}

// changesTo has a line for each field that differs, as changesOf has.
func (before snapshot) changesTo(after snapshot) (lines []string) {
	encode := func(value any) (data json.RawMessage) {
		if value != nil {
			data, _ = json.Marshal(value) // It came from JSON.
		}
		return data
	}
	either := maps.Clone(before)
	maps.Copy(either, after)
	for object := range either {
		for _, leaf := range fielddiff.Stored("", before[object], after[object]) {
			lines = append(lines, changeLine(object, kube.Field{Path: leaf.Path, From: encode(leaf.From), To: encode(leaf.To)}))
		}
	}
	return lines
}

func changesOf(planned report.Report) (lines []string) {
	changes := slices.Clone(planned.Applied)
	for _, change := range planned.Changes {
		changes = append(changes, change.Change)
	}
	for _, change := range changes {
		if len(change.Fields) == 0 {
			lines = append(lines, report.Line(change))
		}
		for _, field := range change.Fields {
			lines = append(lines, changeLine(change.Object, field))
		}
	}
	return lines
}

func changeLine(object kube.Ref, field kube.Field) string {
	return fmt.Sprintf("%s %s: %s → %s", object, field.Path,
		redact.JSON(object.Kind, field.Path, field.From), redact.JSON(object.Kind, field.Path, field.To))
}

func sameLines(expected, happened []string) error {
	slices.Sort(expected)
	slices.Sort(happened)
	if !slices.Equal(expected, happened) {
		return fmt.Errorf("expected %q, and found %q", expected, happened)
	}
	return nil
}
