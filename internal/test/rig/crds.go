package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// InstallCRDs installs the function's own CRDs and those of the other projects
// it works with: the real ones if [Upstream] has them, or else stand-ins.
func (c *Cluster) InstallCRDs(t testing.TB, spec function.Spec) {
	t.Helper()
	c.Define(t, spec.CRDs...)
	for _, kind := range kindsOf(spec) {
		if kind.Custom {
			c.InstallCRD(t, kind)
		}
	}
}

func kindsOf(spec function.Spec) (kinds []kube.Kind) {
	for _, permission := range spec.Permissions {
		kinds = append(kinds, permission.Kind)
	}
	for _, watch := range spec.Watches {
		kinds = append(kinds, watch.Kind)
	}
	return kinds
}

// Define installs CRDs, given as YAML, for as long as the cluster lasts.
func (c *Cluster) Define(t testing.TB, crds ...[]byte) {
	t.Helper()
	for _, documents := range crds {
		if _, done := c.done.Load(string(documents)); done {
			continue
		}
		objects, err := apply.Parse(documents)
		require.NoError(t, err, "read a CRD")
		require.NoError(t, c.Applier.Apply(t.Context(), documents), "install a CRD")
		for _, object := range objects {
			c.done.Store("crd "+object.GetName(), documents)
		}
		c.done.Store(string(documents), true)
	}
}

// CheckFields refuses a path that a watched kind cannot have in this cluster. The
// server is slow to publish a CRD's schema, so that is read as it was installed.
func (c *Cluster) CheckFields(ctx context.Context, watches []function.Watch) error {
	for _, watch := range watches {
		key := fmt.Sprint("fields ", watch.Kind.GroupVersionKind(), watch.Fields, watch.KeyFields)
		if _, passed := c.done.Load(key); passed {
			continue
		}
		var err error
		if crd, installed := c.done.Load("crd " + watch.Kind.String()); installed {
			err = function.Spec{Watches: []function.Watch{watch}, CRDs: [][]byte{crd.([]byte)}}.CheckFields()
		} else {
			err = declaration.CheckFieldsOnServer(ctx, c.Config, []function.Watch{watch})
		}
		if err != nil {
			return err
		}
		c.done.Store(key, true)
	}
	return nil
}

func (c *Cluster) hasCRD(name string) bool {
	_, installed := c.done.Load("crd " + name)
	return installed
}

// InstallCRD installs the real CRD of a kind, or else a stand-in, unless the kind has one.
func (c *Cluster) InstallCRD(t testing.TB, kind kube.Kind) {
	t.Helper()
	if c.hasCRD(kind.String()) {
		return
	}
	for _, file := range Upstream("crds/*/*.yaml") {
		crd, err := os.ReadFile(file)
		require.NoError(t, err)
		if strings.Contains(string(crd), "\n  name: "+kind.String()+"\n") {
			c.Define(t, crd)
			return
		}
	}
	t.Logf("using a stand-in for the CRD %s, which checks no field", kind)
	c.Define(t, standin.CRD(kind))
}

// Upstream lists matching files among other projects' CRDs, schemas and
// recorded events. Those are optional, and kept beside the repository. A test
// outside the repository gets none, so that it runs alike with any clone.
func Upstream(pattern string) []string {
	if !inRepository {
		return nil
	}
	files, _ := filepath.Glob(filepath.Join(Root(), "..", "shared", "testdata", pattern))
	return files
}

// inRepository is settled at the start, since a test may change its folder.
var inRepository = func() bool {
	folder, _ := os.Getwd() // Without one, the test is in no repository.
	relative, err := filepath.Rel(Root(), folder)
	return err == nil && filepath.IsLocal(relative)
}()
