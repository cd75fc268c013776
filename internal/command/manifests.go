package command

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knfunc"
	"lull.dev/lull/internal/install/manifests"
)

func (a *App) manifestsCommand() *cobra.Command {
	var image, source, outputDir, funcDir string
	cmd := &cobra.Command{
		Use:   "manifests [NAME...]",
		Short: "Print the manifests, or write them as kustomize folders",
		Long: `Print the manifests of the named functions, or else of those in -f, or else of all that need no settings.
It needs no cluster and reads no environment, so the same file always gives the same bytes. Warnings go to stderr.`,
		Example: a.examples("manifests -f lull.yaml | kubectl apply -f -", "manifests -f lull.yaml --output-dir rendered"),
		RunE: func(cmd *cobra.Command, names []string) error {
			// An unset shell variable must not turn a plan-mode file into the defaults.
			if err := requireValues(cmd, "file", "source", "output-dir", "func-dir"); err != nil {
				return err
			}
			if source != "" && !strings.EqualFold(source, config.QuietSource) && !strings.EqualFold(source, config.StockSource) {
				return fmt.Errorf("--source is %.60q: use quiet or stock", source)
			}
			install, err := a.install(names, nil, func(file *config.File) {
				file.Image, file.Source = cmp.Or(image, file.Image), cmp.Or(source, file.Source)
			})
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
			a.warnOfUnreadFile(cmd)
			return nil
		},
	}
	cmd.Flags().StringVar(&image, "image", "", "the image to run, in place of the file's")
	cmd.Flags().StringVar(&source, "source", "", "quiet or stock, in place of the file's (default stock)")
	cmd.Flags().StringVar(&outputDir, "output-dir", "", "write kustomize folders here, beside those of other functions, in place of printing")
	cmd.Flags().StringVar(&funcDir, "func-dir", "", "write each function's Service as NAME/func.yaml and its patch in this new folder, and print the rest")
	sources := cobra.FixedCompletions([]string{config.QuietSource, config.StockSource}, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("source", sources))
	a.addInstallFlags(cmd)
	a.AddOutputFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("output", "output-dir")
	cmd.MarkFlagsMutuallyExclusive("func-dir", "output-dir")
	return cmd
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

// warnOfUnreadFile catches a forgotten -f, which would turn a shadow install into one that writes.
func (a *App) warnOfUnreadFile(cmd *cobra.Command) {
	if _, err := os.Stat(config.FileName); err == nil && a.file == "" {
		Progress(cmd, "warning: these are the defaults, in apply mode: to use this folder's %[1]s, pass -f %[1]s", config.FileName)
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
		if fn.Adapted {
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
