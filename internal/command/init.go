package command

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/install/config"
)

func (a *App) initCommand() *cobra.Command {
	starter := config.Starter{Known: a.functions}
	var schemaOnly bool
	var describe string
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
			if cmd.Flags().Changed("describe") {
				return a.printDescription(cmd, append([]string{describe}, names...))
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
				Progress(cmd, "next: go build -o bin/manager ./cmd && %s init --describe bin/manager > declaration.json", cmd.Root().Name())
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
	cmd.Flags().StringVar(&describe, "describe", "", "print the declaration of this `BINARY`, run as in a plan with the arguments after --, and write nothing")
	a.AddClusterFlags(cmd)
	a.addSandboxFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("schema", "describe", "operator")
	cmd.MarkFlagsMutuallyExclusive("schema", "describe", "image")
	cmd.MarkFlagsMutuallyExclusive("schema", "namespace")
	return cmd
}

func (a *App) printDescription(cmd *cobra.Command, command []string) error {
	description, warnings, err := a.inputs().DescribeOperator(cmd.Context(), command)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		Progress(cmd, "%s", warning)
	}
	_, err = cmd.OutOrStdout().Write(description)
	return err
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
