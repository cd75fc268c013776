package declaration_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestTheCatalogsFormat(t *testing.T) {
	type settings struct {
		Token string `env:"WIDGETS_TOKEN" json:"token" required:"true" help:"Opens the shop"`
	}
	spec := function.Spec{
		Watches:      []function.Watch{{Kind: kube.Nodes.Kind, On: adds}},
		Permissions:  []function.Permission{{Kind: kube.Nodes.Kind, Verbs: []string{"patch"}}},
		Confinements: []function.Confinement{{Kind: kube.Nodes.Kind, Checks: []function.Check{function.Unchanged("spec")}}},
		CRDs:         [][]byte{[]byte("kind: CustomResourceDefinition\n")},
		SweepEvery:   time.Minute, QuietSweepEvery: time.Hour,
	}
	functions := []*function.Function{function.Declare("widgets", "Keeps widgets", func(settings) function.Spec { return spec })}
	golden, err := os.ReadFile("testdata/catalog-v1.json")
	require.NoError(t, err)
	text, err := declaration.Catalog(functions, map[string]string{"WIDGETS_TOKEN": "open-sesame"})
	require.NoError(t, err)
	require.JSONEq(t, string(golden), string(text))

	entries, err := declaration.ParseCatalog(golden)
	require.NoError(t, err)
	require.Equal(t, []function.Setting{{Key: "token", Variable: "WIDGETS_TOKEN"}}, entries[0].Settings)
	read, err := entries[0].Configure(nil)
	require.NoError(t, err)
	require.Equal(t, spec, read)

	text, err = declaration.Catalog(functions, nil)
	require.NoError(t, err)
	entries, err = declaration.ParseCatalog(text)
	require.NoError(t, err)
	require.Contains(t, entries[0].Problem, "WIDGETS_TOKEN must be set")
}
