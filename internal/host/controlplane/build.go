package controlplane

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

// kubernetesVersion must agree with recipe/go.mod.txt.
const kubernetesVersion = "v1.36.3"

// The module that builds both programs. It is stored under other names because
// a folder with a go.mod cannot be embedded, and the binary needs no checkout.
var (
	//go:embed recipe/go.mod.txt
	recipeMod []byte
	//go:embed recipe/go.sum.txt
	recipeSum []byte
	//go:embed recipe/etcd.go.txt
	recipeEtcd []byte
)

// builtName changes with the recipe.
func builtName() string {
	recipe := sha256.Sum256(append(recipeMod, recipeEtcd...))
	return fmt.Sprintf("control-plane-%s-%s-%x", kubernetesVersion, platform, recipe[:4])
}

// build moves the programs into dir only when both are whole.
func build(ctx context.Context, dir string, progress io.Writer) error {
	if _, err := exec.LookPath("go"); err != nil {
		return errors.New("building kube-apiserver and etcd needs Go: install it, or point KUBEBUILDER_ASSETS at a folder that has both")
	}
	work := dir + ".build"
	if err := os.MkdirAll(filepath.Join(work, "etcd"), 0o750); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	for name, content := range map[string][]byte{"go.mod": recipeMod, "go.sum": recipeSum, "etcd/main.go": recipeEtcd} {
		if err := os.WriteFile(filepath.Join(work, name), content, 0o600); err != nil {
			return err
		}
	}
	fmt.Fprintf(progress, "Building kube-apiserver %s and etcd into %s.\n", kubernetesVersion, dir)
	fmt.Fprintln(progress, "This happens once, and takes 5 to 10 minutes on 2 cores.")
	const version = "-X k8s.io/component-base/version."
	command := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags", "-s -w "+version+"gitVersion="+kubernetesVersion+" "+version+"gitMajor=1 "+version+"gitMinor=36",
		"-o", "bin/", "k8s.io/kubernetes/cmd/kube-apiserver", "./etcd")
	command.Dir = work
	// An interrupted build leaves its temporary files, which then go with work.
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-mod=readonly", "GOTMPDIR="+work,
		"GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	stop := showElapsed(progress)
	output, err := command.CombinedOutput()
	stop()
	if err != nil {
		return fmt.Errorf("build the control plane: %w: %s", err, lastLines(output))
	}
	return moveInto(dir, filepath.Join(work, "bin"))
}

func showElapsed(progress io.Writer) (stop func()) {
	began, ticker, done := time.Now(), time.NewTicker(20*time.Second), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				fmt.Fprintf(progress, "  still building, %s so far\n", time.Since(began).Round(time.Second))
			case done <- struct{}{}:
				return
			}
		}
	}()
	return func() {
		ticker.Stop()
		<-done
	}
}
