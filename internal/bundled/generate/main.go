// Command generate rewrites the func.yaml files and deploy/kn-func under the
// folder that it is given.
package main

import (
	"log"
	"os"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/knfunc"
)

//go:generate go run . ../../..

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate REPOSITORY")
	}
	files, err := knfunc.RepositoryFiles(functions.All())
	if err == nil {
		err = knfunc.Write(os.Args[1], files)
	}
	if err != nil {
		log.Fatal(err)
	}
}
