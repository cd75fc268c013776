package serve_test

import (
	"context"
	"log"

	budget "lull.dev/lull/docs/example"
	"lull.dev/lull/shared/serve"
)

// New is all that you write. It goes in the module's root package, where `kn func` looks for it.
func New() *serve.Handler { return serve.New(budget.Function) }

// func's scaffolding calls New, and then Start with the pod's environment.
func Example() {
	environment := map[string]string{"LULL_FUNCTION": "budget", "LULL_MODE": "plan"}
	if err := New().Start(context.Background(), environment); err != nil {
		log.Fatal(err)
	}
}
