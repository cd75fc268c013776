package command

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knfunc"
	"lull.dev/lull/internal/install/manifests"
)

func (a *App) manifestsCommand() *cobra.Command {
	var image, outputDir, funcDir string
	cmd := &cobra.Command{
		Use:   "manifests [NAME...]",
		Short: "Print the manifests, or write them as kustomize folders",
		Long: `Print the manifests of the named functions, or else of those in -f, or else of all that need no settings.
It needs no cluster and reads no environment, so the same file always gives the same bytes.`,
		Example: "  lull manifests podstatus --image example.com/lull:v1 | kubectl apply -f -\n  lull manifests -f lull.yaml --output-dir rendered",
		RunE: func(cmd *cobra.Command, names []string) error {
			install, err := a.install(names, nil, func(file *config.File) { file.Image = cmp.Or(image, file.Image) })
			if err != nil {
				return err
			}
			folders, err := manifests.Render(install)
			if err != nil {
				return err
			}
			reportSkipped(cmd, install)
			if funcDir != "" {
				return a.splitForFunc(cmd, funcDir, install, manifests.Objects(folders...))
			}
			for _, fn := range install.Selected {
				if fn.Unset != nil {
					Progress(cmd, "warning: %v, or its Service will not become ready", fn.Unset)
				}
			}
			if outputDir != "" {
				return manifests.WriteDir(outputDir, folders)
			}
			return a.printManifests(cmd, manifests.Objects(folders...))
		},
	}
	cmd.Flags().StringVar(&image, "image", "", "the image to run, in place of the file's")
	cmd.Flags().StringVar(&outputDir, "output-dir", "", "write kustomize folders here, in place of printing")
	cmd.Flags().StringVar(&funcDir, "func-dir", "", "write each function's Service as NAME/func.yaml in this new folder, and print the rest")
	a.addInstallFlags(cmd)
	a.AddOutputFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("output", "output-dir")
	cmd.MarkFlagsMutuallyExclusive("func-dir", "output-dir")
	return cmd
}

func (a *App) splitForFunc(cmd *cobra.Command, dir string, install *config.Install, objects []manifests.Object) error {
	files, rest, err := knfunc.Split(install, objects)
	if err != nil {
		return err
	}
	// A func.yaml that is there already may be anyone's, or a function's that is no longer wanted.
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty: remove it, or choose another --func-dir", dir)
	}
	if err := knfunc.Write(dir, files); err != nil {
		return err
	}
	for _, fn := range install.Selected {
		if fn.IdleWindow != config.DefaultOptions().IdleWindow {
			Progress(cmd, "warning: %s: func.yaml cannot hold idleWindow, so the cluster's default applies", fn.Name)
		}
	}
	return a.printManifests(cmd, rest)
}

func (a *App) printManifests(cmd *cobra.Command, objects []manifests.Object) error {
	encode := manifests.YAML
	if a.output == "json" {
		encode = manifests.JSON
	}
	data, err := encode(objects)
	if err == nil {
		_, err = cmd.OutOrStdout().Write(data)
	}
	return err
}
