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
	var operatorImage string
	cmd := &cobra.Command{
		Use:   "init [NAME...]",
		Short: "Write a first lull.yaml in this folder",
		Long: `Write a commented lull.yaml in this folder, for the named functions or else for all that need no settings.
It chooses the quiet source and plan mode. lull.schema.json is written beside it, for editors. Nothing is overwritten.
With --from, where the Deployment has no command, it reads the entrypoint of the operator's image. It runs nothing.`,
		Example: a.examples("init --image example.com/"+strings.ToLower(a.name)+":v1",
			"init queues --operator --from operator.yaml", "init --schema > lull.schema.json"),
		ValidArgsFunction: a.CompleteFunctions,
		RunE: func(cmd *cobra.Command, names []string) error {
			if schemaOnly {
				return a.printSchema(cmd, names)
			}
			if err := requireValues(cmd, "deployment", "operator-image"); err != nil {
				return err
			}
			starter.Names = names
			if len(starter.Manifests) > 0 {
				return initOperator(cmd, starter, operatorImage)
			}
			if starter.Deployment+operatorImage != "" {
				return errors.New("--deployment and --operator-image need --from")
			}
			install, err := starter.Write(".")
			if err != nil {
				return err
			}
			reportStarter(cmd, starter)
			if starter.Operator {
				Progress(cmd, "next: go build -o bin/manager ./cmd && %s plan -f %s", cmd.Root().Name(), config.FileName)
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
	cmd.Flags().StringVar(&starter.Image, "image", "", "lull's own image")
	cmd.Flags().StringVarP(&starter.Namespace, "namespace", "n", "", "lull's namespace (default lull-system)")
	cmd.Flags().BoolVar(&schemaOnly, "schema", false, "print the JSON Schema of lull.yaml, and write nothing")
	cmd.Flags().BoolVar(&starter.Operator, "operator", false, "NAME is an operator: that of --from, or else the Kubebuilder project in this folder")
	cmd.Flags().StringArrayVar(&starter.Manifests, "from", nil, "the operator's manifests: a `FILE`, a folder, or - to save standard input; can be repeated")
	cmd.Flags().StringVar(&starter.Deployment, "deployment", "", "with --from, the operator's Deployment, as NAME or NAMESPACE/NAME")
	cmd.Flags().StringVar(&operatorImage, "operator-image", "", "with --from, an image or an archive to read the entrypoint from, in place of the Deployment's")
	cmd.MarkFlagsMutuallyExclusive("schema", "operator")
	cmd.MarkFlagsMutuallyExclusive("schema", "from")
	cmd.MarkFlagsMutuallyExclusive("schema", "image")
	cmd.MarkFlagsMutuallyExclusive("schema", "namespace")
	return cmd
}

func reportStarter(cmd *cobra.Command, starter config.Starter) {
	Progress(cmd, "wrote %s", config.FileName)
	if starter.Image == "" {
		Progress(cmd, "set image in it")
	}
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
