package command

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/base/textfile"
	"lull.dev/lull/internal/host/image"
	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/service"
)

// initOperator is init --from. If it fails, it leaves no file.
func initOperator(cmd *cobra.Command, starter config.Starter, operatorImage string) (err error) {
	if len(starter.Names) == 0 {
		return errors.New("give the operator a name, as in: init NAME --operator --from FILE")
	}
	// A shell's pattern after --from leaves its other files here.
	starter.Operator, starter.Names, starter.Manifests = true, starter.Names[:1], slices.Concat(starter.Manifests, starter.Names[1:])
	if err := service.CheckName(starter.Names[0]); err != nil {
		return err
	}
	if _, err := os.Stat(starter.Image); err == nil {
		return fmt.Errorf("--image is lull's own, and %s is on disk: give the operator's archive with --operator-image", starter.Image)
	}
	saved := ""
	if at := slices.Index(starter.Manifests, textfile.Stdin); at >= 0 {
		saved = starter.Names[0] + "-manifests.yaml"
		if err := saveInput(saved); err != nil {
			return err
		}
		defer func() {
			if err != nil {
				err = errors.Join(err, os.Remove(saved))
			}
		}()
		starter.Manifests[at] = saved
	}
	_, install, err := starter.Files(".")
	if err != nil {
		return err
	}
	if fn := install.Selected[0]; len(fn.Command()) == 0 {
		starter.Command, err = entrypoint(cmd, fn.Release, operatorImage)
		// A registry may be out of reach from here, and the rest of the file is still of use.
		if err != nil && operatorImage == "" && cmd.Context().Err() == nil {
			Progress(cmd, "warning: %v", err)
		} else if err != nil {
			return err
		}
	}
	if install, err = starter.Write("."); err != nil {
		return err
	}
	if saved != "" {
		Progress(cmd, "wrote %s, which has any Secret that the input had", saved)
	}
	reportStarter(cmd, starter)
	if _, err := manifests.Render(install); err != nil {
		Progress(cmd, "warning: it cannot be installed yet: %v", err)
	}
	Progress(cmd, "next: %s plan -f %s", cmd.Root().Name(), config.FileName)
	return nil
}

func saveInput(path string) error {
	text, err := textfile.Read(textfile.Stdin, release.MaxBytes)
	if err != nil {
		return err
	}
	return config.Create(path, text, 0o600)
}

// entrypoint is what the kubelet would put before the container's arguments.
func entrypoint(cmd *cobra.Command, from *release.Release, operatorImage string) ([]string, error) {
	unpacked, err := image.Unpack(cmd.Context(), cmp.Or(operatorImage, from.Image()), cmd.ErrOrStderr())
	if err != nil {
		return nil, fmt.Errorf("read the entrypoint of the operator's image: %w", err)
	}
	if len(from.Container().Args) > 0 {
		return unpacked.Entrypoint, nil
	}
	return slices.Concat(unpacked.Entrypoint, unpacked.Cmd), nil
}
