package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheDocsHaveAPlaceForEverySectionAndNoOther(t *testing.T) {
	written := map[string][]string{}
	for _, p := range parts() {
		for _, s := range p.tables(sampleResults()) {
			written[s.file] = append(written[s.file], s.name)
		}
	}
	for _, file := range []string{page, readme} {
		text, err := os.ReadFile(filepath.Join(root, file))
		require.NoError(t, err)
		var marked []string
		for _, match := range regexp.MustCompile(`<!-- bench: (\S+) -->`).FindAllStringSubmatch(string(text), -1) {
			marked = append(marked, match[1])
		}
		require.ElementsMatch(t, written[file], marked, file)
	}
}

func TestASectionIsReplacedInPlace(t *testing.T) {
	text, err := section{page, "x", "new\n"}.into("a\n<!-- bench: x -->\nold\n<!-- end -->\nb\n")
	require.NoError(t, err)
	require.Equal(t, "a\n<!-- bench: x -->\n\nnew\n\n<!-- end -->\nb\n", text)
	_, err = section{page, "y", "new\n"}.into(text)
	require.ErrorContains(t, err, "bench: y")
}
