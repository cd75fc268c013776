package declaration_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestTheDescriptionsFormat(t *testing.T) {
	description := declaration.Description{Name: "widgets", Summary: "Keeps widgets", Watches: []function.Watch{{
		Kind: kube.Deployments.Kind, OwnedBy: widgets, On: adds, Fields: []string{function.AnyChange}, Metadata: true,
	}}}
	golden, err := os.ReadFile("testdata/description-v1.json")
	require.NoError(t, err)
	text, err := description.Encode()
	require.NoError(t, err)
	require.Equal(t, string(golden), string(text))

	read, err := declaration.ParseDescription(golden)
	require.NoError(t, err)
	require.Equal(t, description, read)
}
