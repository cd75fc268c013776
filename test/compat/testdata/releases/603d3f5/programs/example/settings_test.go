package budget

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABudgetOfZeroIsRefused(t *testing.T) {
	_, err := Function.Configure(map[string]string{"BUDGET_MAX_UNAVAILABLE": "0"})
	require.ErrorContains(t, err, "BUDGET_MAX_UNAVAILABLE must be at least 1")
}
