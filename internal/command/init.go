package command

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/runtime/service"
)

func (a *App) initCommand() *cobra.Command {
	starter := config.Starter{Known: a.functions}
	var schemaOnly bool
	cmd := &cobra.Command{
		Use:   "init [NAME...]",
		Short: "Write a first lull.yaml in this folder",
		Long: `Write a commented lull.yaml in this folder, for the named functions or else for all that need no settings.
It chooses the quiet source and plan mode. lull.schema.json is written beside it, for editors. Nothing is overwritten.`,
		Example:           a.examples("init --image example.com/"+strings.ToLower(a.name)+":v1", "init --schema > lull.schema.json"),
		ValidArgsFunction: a.CompleteFunctions,
		RunE: func(cmd *cobra.Command, names []string) error {
			if schemaOnly {
				return a.printSchema(cmd, names)
			}
			starter.Names = names
			install, err := starter.Write(".")
			if err != nil {
				return err
			}
			Progress(cmd, "wrote %s", config.FileName)
			if starter.Image == "" {
				Progress(cmd, "set image in it")
			}
			if starter.Operator {
				Progress(cmd, "next: go build -o bin/manager ./cmd && %s=describe bin/manager > declaration.json", service.RunVariable)
				Progress(cmd, "then: %s plan -f %s", cmd.Root().Name(), config.FileName)
				return nil
			}
			for _, fn := range install.Selected {
				if fn.Unset != nil {
					Progress(cmd, "fill in the settings marked Required: %v", fn.Unset)
				}
			}
			Progress(cmd, "next: %s manifests -f %s | kubectl apply -f -", cmd.Root().Name(), config.FileName)
			return nil
		},
	}
	cmd.Flags().StringVar(&starter.Image, "image", "", "the image to run")
	cmd.Flags().StringVarP(&starter.Namespace, "namespace", "n", "", "lull's namespace (default lull-system)")
	cmd.Flags().BoolVar(&schemaOnly, "schema", false, "print the JSON Schema of lull.yaml, and write nothing")
	cmd.Flags().BoolVar(&starter.Operator, "operator", false, "NAME is the Kubebuilder project in this folder, which calls adapt.NewManager")
	cmd.MarkFlagsMutuallyExclusive("schema", "operator")
	cmd.MarkFlagsMutuallyExclusive("schema", "image")
	cmd.MarkFlagsMutuallyExclusive("schema", "namespace")
	return cmd
}

func (a *App) printSchema(cmd *cobra.Command, names []string) error {
	if len(names) > 0 {
		return errors.New("--schema covers every function: name none")
	}
	schema, err := config.Schema(a.functions)
	if err != nil {
		return err
	}
	_, err = cmd.OutOrStdout().Write(schema)
	return err
}
