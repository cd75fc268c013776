// Package external asks another program on this machine for its functions.
package external

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/stored/declaration"
)

const (
	// CatalogCommand makes a program built on cli.Main print its functions.
	CatalogCommand = "catalog"
	catalogTimeout = 30 * time.Second
)

// Catalog asks a program for its functions, as environment configures them.
func Catalog(ctx context.Context, binary string, environment map[string]string) ([]declaration.Entry, error) {
	if err := requireCLI(binary); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	complaint := &child.Complaint{}
	command := exec.CommandContext(ctx, binary, CatalogCommand)
	// A child of the program could otherwise hold its output open after it has ended.
	command.Stderr, command.Env, command.WaitDelay = complaint, []string{}, 10*time.Second
	for name, value := range environment {
		command.Env = append(command.Env, name+"="+value)
	}
	output, err := command.Output()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && complaint.String() != "":
		return nil, fmt.Errorf("%w: %s", err, complaint)
	case err != nil:
		return nil, err
	}
	return declaration.ParseCatalog(output)
}

// requireCLI keeps a program that does not know the command from being run. It looks for
// lull's package among the names of a Go binary's functions, which stripping leaves in place.
func requireCLI(binary string) error {
	content, err := os.ReadFile(binary)
	if err != nil {
		return fmt.Errorf("%w: build it first", err)
	}
	if !bytes.Contains(content, []byte("lull.dev/lull/shared/cli.")) {
		return fmt.Errorf("%s is not a Go binary that uses lull's shared/cli: build it again", binary)
	}
	return nil
}
