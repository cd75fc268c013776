// Command site is a user's program, which shares a namespace with lull's functions.
package main

import (
	"example.com/limits/example/site"
	"lull.dev/lull/shared/cli"
)

func main() { cli.Main(site.Function) }
