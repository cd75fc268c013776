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
	var shown []string
	for _, rest := range strings.Split(read("../writing-a-function.md"), "```go\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		shown = append(shown, block)
	}
	require.Equal(t, []string{read("function.go"), read("function_test.go")}, shown)
}

func TestABudgetOfZeroIsRefused(t *testing.T) {
	_, err := Function.Configure(map[string]string{"BUDGET_MAX_UNAVAILABLE": "0"})
	require.ErrorContains(t, err, "BUDGET_MAX_UNAVAILABLE must be at least 1")
}
