package scaffold

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
)

// These are steps of TestTheTutorialLeadsFromCreateToADeploy_Long, which builds the program once.

func (r *reader) buildsAnImage() {
	// With the flags of the tests, so that nothing is compiled again, and into a file.
	r.types("make image IMAGE=registry.example.com/limits:v1",
		"TARBALL=dist/image.tar", "IMAGE_PLATFORMS=linux/"+runtime.GOARCH, "IMAGE_FLAGS=-ldflags=-s",
	).Exits(0, "registry.example.com/limits@sha256:")
	r.run(`mkdir dist/image && cd dist/image && tar -xf ../image.tar && grep -rIh Entrypoint blobs && tar -tzf "$(ls -S blobs/*/* | head -1)"`).
		Exits(0, `"Entrypoint":["/usr/local/bin/limits"]`, `"Cmd":["serve"]`, "\nusr/local/bin/limits\n", "licenses/lull.dev/lull/LICENSE")
}

// runsTheSource does as the ContainerSource of the manifests.
func (r *reader) runsTheSource() {
	var woken atomic.Bool
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Ce-Lullfunction") == "limits" {
			woken.Store(true)
		}
	}))
	defer sink.Close()
	source := r.start("bin/limits source", "LULL_FUNCTION=declared", "K_SINK="+sink.URL, "LISTEN_ADDRESS=127.0.0.1:0")
	rig.Eventually(r.t, "the source wakes the function", woken.Load)
	require.Zero(r.t, source.End())
}

func (r *reader) linksOnlyItsOwn() {
	linked := goCommand(r.t, r.dir, "list", "-deps", "./...")
	require.Contains(r.t, linked, "lull.dev/lull/shared/cli\n")
	for _, path := range []string{
		"lull.dev/lull/functions", "lull.dev/lull/internal/bundled", "lull.dev/lull/internal/scaffold", "lull.dev/lull/internal/test",
		"github.com/aws", "sigs.k8s.io/controller-runtime", "k8s.io/client-go/kubernetes",
	} {
		assert.NotContains(r.t, linked, "\n"+path)
	}
}

func (r *reader) speaksInItsOwnName() {
	var commands []string
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z]+)  `).FindAllStringSubmatch(r.run("bin/limits --help").Exits(0).Stdout, -1) {
		commands = append(commands, match[1])
	}
	require.Subset(r.t, commands,
		strings.Fields("serve source up plan sweep init manifests forecast status history doctor pause replay event uninstall"))
	stockCommand := regexp.MustCompile(`\blull (` + strings.Join(commands, "|") + `)\b`)
	for _, command := range commands {
		assert.NotRegexp(r.t, stockCommand, r.run("bin/limits help "+command).Exits(0, "limits "+command).Stdout)
	}
	r.run("bin/limits statsu").Exits(2, "limits: there is no command", "did you mean limits status?")
	edited := r.run("sed 's/^mode: plan/mode: apply/' lull.yaml >dist/edited.yaml && bin/limits doctor -f dist/edited.yaml")
	assert.NotRegexp(r.t, stockCommand, edited.Exits(1, "limits manifests -f dist/edited.yaml").Stdout)

	r.run("mkdir dist/init && cd dist/init && ../../bin/limits init").Exits(0, "next: limits manifests")
	for _, name := range []string{"lull.yaml", "lull.schema.json"} {
		assert.Equal(r.t, read(r.t, r.dir, "dist", "init", name), read(r.t, r.dir, name))
		assert.NotRegexp(r.t, stockCommand, read(r.t, r.dir, name))
	}
	r.run("bin/limits manifests -f lull.yaml --func-dir dist/split").Exits(0)
	assert.Contains(r.t, read(r.t, r.dir, "dist", "split", "limits", "func.yaml"), "`limits manifests --func-dir`")
}

func (r *reader) sharesWithLull() {
	rendered := filepath.Join(r.dir, "dist", "rendered")
	r.run("bin/limits manifests --source quiet --output-dir dist/rendered").Exits(0)
	assert.Contains(r.t, read(r.t, rendered, "limits", "service.yaml"), "`limits manifests`")
	before := contents(r.t, rendered)
	r.run("lull manifests podstatus --source quiet --output-dir dist/rendered").Exits(0, "kept limits")
	after := contents(r.t, rendered)
	delete(before, "kustomization.yaml")
	assert.Subset(r.t, after, before)
	r.run("bin/limits manifests --source quiet --output-dir dist/rendered").Exits(0, "kept podstatus")
	assert.Equal(r.t, after, contents(r.t, rendered))
}

// isWholeWithoutAReplace checks what func's builders need, since they heed none.
func (r *reader) isWholeWithoutAReplace() {
	r.run("make func").Exits(0)
	tree := filepath.Join(r.dir, "dist", "func")
	assert.NotContains(r.t, read(r.t, tree, "go.mod"), lullModule)
	assert.Contains(r.t, goCommand(r.t, tree, "list", "-deps", "-test", "./..."), "example.com/limits/lull.dev/shared/serve\n")
	assert.Contains(r.t, read(r.t, tree, "func.yaml"), "-mod=mod")
}
