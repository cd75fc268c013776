package cli_test

import (
	budget "lull.dev/lull/docs/example"
	"lull.dev/lull/functions/podstatus"
	"lull.dev/lull/shared/cli"
)

// A program's main is one call. Its functions can come from any module.
func ExampleMain() {
	cli.Main(budget.Function, podstatus.Function)
}
