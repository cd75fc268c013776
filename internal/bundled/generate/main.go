// Command generate rewrites the func.yaml files, deploy/kn-func and the JSON
// Schema of lull.yaml under the folder that it is given.
package main

import (
	"log"
	"os"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knfunc"
	"lull.dev/lull/internal/install/manifests"
)

//go:generate go run . ../../..

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate REPOSITORY")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(repository string) error {
	files, err := knfunc.RepositoryFiles(functions.All())
	if err != nil {
		return err
	}
	files["deploy/"+config.SchemaName], err = config.Schema(functions.All())
	if err != nil {
		return err
	}
	return manifests.WriteFiles(repository, files)
}
