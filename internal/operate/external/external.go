// Package external runs another program on this machine, for a function whose
// code this one lacks.
package external

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/stored/declaration"
)

const (
	// CatalogCommand makes a program built on cli.Main print its functions.
	CatalogCommand = "catalog"
	catalogTimeout = 30 * time.Second
	// grace is how long an interrupted program may take to release its lock.
	grace = 10 * time.Second
)

// Catalog asks a program for its functions, as environment configures them.
func Catalog(ctx context.Context, binary string, environment map[string]string) ([]declaration.Entry, error) {
	if err := requireImport(binary, "shared/cli"); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	output, err := run(ctx, binary, []string{CatalogCommand}, environment)
	if err != nil {
		return nil, err
	}
	return declaration.ParseCatalog(output)
}

// run returns standard output even if the program fails.
func run(ctx context.Context, binary string, args []string, environment map[string]string) ([]byte, error) {
	var output bytes.Buffer
	complaint := &child.Complaint{}
	command := exec.CommandContext(ctx, binary, args...)
	command.Stdout, command.Stderr, command.Env = &output, complaint, []string{}
	for name, value := range environment {
		command.Env = append(command.Env, name+"="+value)
	}
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = grace
	err := command.Run()
	switch {
	case ctx.Err() != nil:
		return output.Bytes(), ctx.Err()
	case err != nil && complaint.String() != "":
		return output.Bytes(), fmt.Errorf("%w: %s", err, complaint)
	}
	return output.Bytes(), err
}

// requireImport looks for one of lull's packages among the names of a Go
// binary's functions, which stripping leaves in place.
func requireImport(binary, pkg string) error {
	content, err := os.ReadFile(binary)
	if err != nil {
		return fmt.Errorf("%w: build it first", err)
	}
	if !bytes.Contains(content, []byte("lull.dev/lull/"+pkg+".")) {
		return fmt.Errorf("%s is not a Go binary that uses lull's %s: build it again", binary, pkg)
	}
	return nil
}
