package command

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// copySelfCommand is the init container of an operator's pod, whose own image has no lull.
func copySelfCommand() *cobra.Command {
	return &cobra.Command{
		Use: "copy-self DEST", Short: "Copy this program to a file that any user can run", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return copySelf(args[0]) },
	}
}

// copySelf writes over an earlier copy, since the kubelet may run an init container twice.
func copySelf(destination string) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.Open(path)
	if err != nil {
		return err
	}
	defer program.Close()
	const anyUser = 0o755
	copied, err := os.OpenFile(destination, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, anyUser)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, program)
	// The umask may have taken rights away.
	return errors.Join(err, copied.Chmod(anyUser), copied.Close())
}
