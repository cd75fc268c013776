package lulltest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
)

// Binary is the path of lull, built from the working tree.
func Binary(t testing.TB) string {
	t.Helper()
	return Build(t, "lull", ".", "./cmd/lull")
}

// builds holds a func() error for each program's name.
var builds sync.Map

// Build runs go build with args in module, a folder of the repository, and gives the program's
// path. The go command leaves a binary that is current alone, so packages and runs share one.
func Build(t testing.TB, name, module string, args ...string) (path string) {
	t.Helper()
	rig.DependOnSource(t)
	path = filepath.Join(rig.Root(), "bin", "test", name)
	build, _ := builds.LoadOrStore(name, sync.OnceValue(func() error {
		// With the commit stamped in, every commit would have every program linked again.
		command := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", path}, args...)...) //nolint:noctx // Other tests wait for it too.
		command.Dir, command.Env = filepath.Join(rig.Root(), module), append(os.Environ(), "CGO_ENABLED=0")
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	}))
	require.NoError(t, build.(func() error)())
	return path
}
