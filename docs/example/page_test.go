package budget

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePageShowsThisCode(t *testing.T) {
	read := func(name string) string {
		data, err := os.ReadFile(name)
		require.NoError(t, err)
		return string(data)
	}
	code := read("function.go") + read("function_test.go")
	blocks := strings.Split(read("../writing-a-function.md"), "```go\n")[1:]
	require.NotEmpty(t, blocks)
	for _, rest := range blocks {
		block, _, _ := strings.Cut(rest, "```")
		require.Contains(t, code, block)
	}
}

func TestABudgetOfZeroIsRefused(t *testing.T) {
	_, err := Function.Configure(map[string]string{"BUDGET_MAX_UNAVAILABLE": "0"})
	require.ErrorContains(t, err, "BUDGET_MAX_UNAVAILABLE must be at least 1")
}
