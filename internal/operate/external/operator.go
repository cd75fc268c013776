package external

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/kube"
)

// Operator is a controller-runtime program, and the cluster to run it against.
type Operator struct {
	config.Function
	// File has the namespace, and the variables of all its functions.
	File    config.File
	Cluster *rest.Config
}

// CheckBinary refuses an operator that cannot be run here. One that was built
// before it was adapted would ignore LULL_RUN, and with it the pause and the mode.
func CheckBinary(fn config.Function) error {
	key := "functions." + fn.Name + ".operator.binary"
	if fn.Binary == "" {
		return fmt.Errorf("%s cannot run on this machine: build it, and set %s", fn.Name, key)
	}
	if err := requireImport(fn.Binary, "shared/adapt"); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// requireImport looks for one of lull's packages among the names of a Go
// binary's functions, which stripping leaves in place.
func requireImport(binary, pkg string) error {
	content, err := os.ReadFile(binary)
	if err != nil {
		return fmt.Errorf("%w: build it first", err)
	}
	if !bytes.Contains(content, []byte("lull.dev/lull/"+pkg+".")) {
		return fmt.Errorf("%s is not a Go binary that uses lull's %s: build it again", binary, pkg)
	}
	return nil
}

// Sweep runs every key once, with the credentials of Cluster. After a failure it
// returns what was done all the same.
func (o Operator) Sweep(ctx context.Context) (report.Report, error) {
	done, err := o.sweep(ctx)
	if err != nil {
		return done, fmt.Errorf("%s: %w", o.Name, err)
	}
	return done, nil
}

func (o Operator) sweep(ctx context.Context) (report.Report, error) {
	var done report.Report
	if err := CheckBinary(o.Function); err != nil {
		return done, err
	}
	dir, err := os.MkdirTemp("", "lull-operator-")
	if err != nil {
		return done, err
	}
	defer os.RemoveAll(dir)
	credentials := filepath.Join(dir, "kubeconfig")
	if err := kubeconfig.Write(credentials, o.Cluster); err != nil {
		return done, err
	}
	output, err := run(ctx, o.Binary, o.Operator.Args, o.environment(credentials))
	if json.Unmarshal(lastObject(output), &done) != nil || done.Version == 0 {
		return report.Report{}, cmp.Or(err, errors.New("it printed no report: check that it starts the manager from adapt.NewManager"))
	}
	return done, err
}

// lastObject passes over what a program prints of its own before the report.
func lastObject(output []byte) []byte {
	return output[bytes.LastIndex(output, []byte("\n{"))+1:]
}

func (o Operator) environment(credentials string) map[string]string {
	environment := service.Environ()
	maps.Copy(environment, o.File.Effective(o.Workload).Env)
	maps.Copy(environment, map[string]string{
		service.RunVariable: "sweep", service.OutputVariable: "json", "KUBECONFIG": credentials,
		service.FunctionVariable: o.Name, service.ModeVariable: string(kube.Apply),
		service.NamespaceVariable: o.File.Namespace, service.ConcurrencyVariable: strconv.Itoa(o.Concurrency),
	})
	return environment
}
