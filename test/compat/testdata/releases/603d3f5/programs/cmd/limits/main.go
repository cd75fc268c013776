// Command limits plans, installs, serves and operates its functions.
package main

import (
	"lull.dev/lull/shared/cli"

	limits "example.com/limits"
)

func main() { cli.Main(limits.Function) }
