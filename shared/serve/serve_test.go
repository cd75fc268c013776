package serve_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/serve"
)

func named(name string) *function.Function {
	return function.Declare(name, "Does nothing", func(struct{}) function.Spec { return function.Spec{} })
}

func TestABadListOfFunctionsDoesNotStart(t *testing.T) {
	for cause, functions := range map[string][]*function.Function{
		"has no function":                      nil,
		"function 2 of the program's 2 is nil": {named("a"), nil},
		"two functions named a":                {named("a"), named("b"), named("a")},
		`"all" cannot name a function`:         {named("all")},
		`"deadletters" cannot name a function`: {named("deadletters")},
		`"" cannot name a function`:            {named("")},
		`"My_Function" cannot name a function`: {named("My_Function")},
		"use up to 40":                         {named(strings.Repeat("a", 41))},
	} {
		handler := serve.New(functions...)
		require.ErrorContains(t, handler.Start(t.Context(), map[string]string{"LULL_FUNCTION": "all"}), cause)
		ready, err := handler.Ready(t.Context())
		require.NoError(t, err)
		require.False(t, ready)
	}
}
