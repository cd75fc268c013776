package layout_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
)

var (
	link     = regexp.MustCompile(`\]\(([^):# ]*)(?:#([^)]+))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	unlinked = regexp.MustCompile(`[^a-z0-9 -]`)
)

// anchors are those that GitHub gives a page's headings.
func anchors(page []byte) (found []string) {
	for _, match := range heading.FindAllSubmatch(page, -1) {
		found = append(found, strings.ReplaceAll(unlinked.ReplaceAllString(strings.ToLower(string(match[1])), ""), " ", "-"))
	}
	return found
}

func TestEachLinkInTheManualLeadsSomewhere(t *testing.T) {
	root := os.DirFS(rig.Root())
	var pages []string
	for _, pattern := range []string{"*.md", "deploy/*.md", "docs/*.md", "docs/*/*.md"} {
		matches, err := fs.Glob(root, pattern)
		require.NoError(t, err)
		require.NotEmpty(t, matches, pattern)
		pages = append(pages, matches...)
	}
	for _, page := range pages {
		text, err := fs.ReadFile(root, page)
		require.NoError(t, err)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			_, err := fs.Stat(root, target)
			if assert.NoError(t, err, "in %s", page) && match[2] != "" {
				linked, err := fs.ReadFile(root, target)
				require.NoError(t, err)
				assert.True(t, slices.Contains(anchors(linked), match[2]), "%s links to %s#%s, which has no such heading", page, target, match[2])
			}
		}
	}
}
