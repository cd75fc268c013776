// Command myfunction plans, installs, serves and operates its functions.
package main

import (
	"lull.dev/lull/shared/cli"

	myfunction "lull.dev/lull/internal/scaffold/myfunction"
)

func main() { cli.Main(myfunction.Function) }
