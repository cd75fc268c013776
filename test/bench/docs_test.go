package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePageHasAPlaceForEverySection(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(root, page))
	require.NoError(t, err)
	empty := results{Sizes: []*sizeResults{{Contenders: map[contender]*contenderResults{}}}}
	for _, s := range empty.sections() {
		_, err := withSections(string(text), []section{{s.name, "text\n"}})
		require.NoError(t, err)
	}
}
