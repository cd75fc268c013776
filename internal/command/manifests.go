package command

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knfunc"
	"lull.dev/lull/internal/install/manifests"
)

func (a *App) manifestsCommand() *cobra.Command {
	var outputDir, funcDir string
	cmd := &cobra.Command{
		Use:   "manifests [NAME...]",
		Short: "Print the manifests, or write them as kustomize folders",
		Long: `Print the manifests of the named functions, or else of those in -f, or else of all that need no settings.
Without a file they are in plan mode, with the quiet source. A file must give each function a mode, unless --mode does.
It needs no cluster and reads no environment, so the same file always gives the same bytes. Warnings go to stderr.
With --output-dir, apply the folder 0-setup first: it has the Namespace and the CRDs. After a change is applied, run prune.`,
		Example: a.examples("manifests -f lull.yaml | kubectl apply -f -", "manifests -f lull.yaml --output-dir rendered"),
		RunE: func(cmd *cobra.Command, names []string) error {
			if err := cmp.Or(requireValues(cmd, "source", "mode", "output-dir", "func-dir"), a.overrides.Check()); err != nil {
				return err
			}
			install, err := a.inputs().WithoutEnvironment().Install(names)
			if err != nil {
				return err
			}
			folders, err := manifests.Render(install)
			if err != nil {
				return err
			}
			switch {
			case funcDir != "":
				err = a.splitForFunc(cmd, funcDir, install, manifests.Objects(folders...))
			case outputDir != "":
				err = writeFolders(cmd, outputDir, folders)
			default:
				err = a.printManifests(cmd, manifests.Objects(folders...))
			}
			if err != nil {
				return err
			}
			reportSkipped(cmd, install)
			printWarnings(cmd, install.Warnings())
			return nil
		},
	}
	a.addOverrideFlags(cmd)
	cmd.Flags().StringVar(&outputDir, "output-dir", "", "write kustomize folders here, beside those of other functions, in place of printing")
	cmd.Flags().StringVar(&funcDir, "func-dir", "", "write each function's Service as NAME/func.yaml and its patch in this new folder, and print the rest")
	a.addInstallFlags(cmd)
	a.AddOutputFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("output", "output-dir")
	cmd.MarkFlagsMutuallyExclusive("func-dir", "output-dir")
	return cmd
}

// addOverrideFlags adds the flags that stand in for the file's keys.
func (a *App) addOverrideFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.overrides.Image, "image", "", "the image, in place of the file's")
	cmd.Flags().StringVar(&a.overrides.Source, "source", "", "quiet or stock, in place of the file's (default quiet)")
	a.addModeFlag(cmd)
}

func (a *App) addModeFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.overrides.Mode, "mode", "", "plan for every function, or apply for those with no mode of their own in the file")
}

// requireValues refuses flags that were given as empty text.
func requireValues(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

func printWarnings(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		Progress(cmd, "warning: %s", warning)
	}
}

func writeFolders(cmd *cobra.Command, dir string, folders []manifests.Folder) error {
	kept, err := manifests.WriteDir(dir, folders)
	if err == nil && len(kept) > 0 {
		Progress(cmd, "kept %s in %s: to drop a function, uninstall it, delete its folder and render again", strings.Join(kept, ", "), dir)
	}
	return err
}

func (a *App) splitForFunc(cmd *cobra.Command, dir string, install *config.Install, objects []manifests.Object) error {
	for _, fn := range install.Selected {
		if fn.Operator != nil {
			return fmt.Errorf("%s is an operator, which kn func cannot build: leave out --func-dir, or name other functions", fn.Name)
		}
	}
	files, rest, err := knfunc.Split(install, objects)
	if err != nil {
		return err
	}
	if err := knfunc.WriteDir(dir, files); err != nil {
		return err
	}
	return a.printManifests(cmd, rest)
}

func (a *App) printManifests(cmd *cobra.Command, objects []manifests.Object) error {
	encode := manifests.YAML
	if a.output == "json" {
		encode = manifests.JSON
	}
	data, err := encode(objects)
	if err != nil {
		return err
	}
	_, err = cmd.OutOrStdout().Write(data)
	return err
}
