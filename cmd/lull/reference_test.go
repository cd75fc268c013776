package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
)

//go:generate go test -run TestReferenceIsCurrent . -update-reference

var updateReference = flag.Bool("update-reference", false, "rewrite docs/reference.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference.md"
	var page strings.Builder
	page.WriteString("# Reference\n\nGenerated from the code by `make generate`.\n\n## Commands\n\n")
	page.WriteString("An error prints one line and exits with 2. Results go to stdout, and progress to stderr.\n")
	root := stock().Root(functions.All(), nil)
	serve, _, err := root.Find([]string{"serve"})
	require.NoError(t, err)
	// These are all the flags of serve.
	clusterFlags := serve.Flags()
	fmt.Fprintf(&page, "`[cluster flags]` stands for:\n\n```text\n%s```\n", clusterFlags.FlagUsages())
	for _, command := range root.Commands() {
		writeCommand(&page, command, clusterFlags)
	}
	page.WriteString("\n## lull.yaml\n\nKeys may be in any letter case, and several documents add up. The file may be up to 1 MiB.\n\n")
	page.WriteString("| Key | Default | Meaning |\n|---|---|---|\n")
	for _, key := range config.Keys() {
		fmt.Fprintf(&page, "| %s | %s | %s |\n", code(key.Path), code(key.Default), key.Help)
	}
	page.WriteString("\n## Environment\n\nA running function reads only its environment. `lull manifests` sets it from `lull.yaml`.\n")
	writeSettings(&page, service.Variables())
	for _, fn := range functions.All() {
		if len(fn.Settings) > 0 {
			fmt.Fprintf(&page, "\n### %s\n", fn.Name)
			writeSettings(&page, fn.Settings)
		}
	}
	if *updateReference {
		require.NoError(t, os.WriteFile(path, []byte(page.String()), 0o644))
	}
	committed, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, page.String(), string(committed), "run make generate")
}

func writeCommand(page *strings.Builder, command *cobra.Command, clusterFlags *pflag.FlagSet) {
	if command.Hidden {
		return
	}
	use, own := command.Use, pflag.NewFlagSet(command.Name(), pflag.PanicOnError)
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if clusterFlags.Lookup(flag.Name) == nil {
			own.AddFlag(flag)
		} else {
			use = command.Use + " [cluster flags]"
		}
	})
	fmt.Fprintf(page, "\n### lull %s\n\n%s\n\n```text\nlull %s\n%s```\n",
		command.Name(), cmp.Or(command.Long, command.Short+"."), use, own.FlagUsages())
}

func writeSettings(page *strings.Builder, settings []function.Setting) {
	page.WriteString("\n| Variable | Key in lull.yaml | Default | Meaning |\n|---|---|---|---|\n")
	for _, setting := range settings {
		shown := code(setting.Default)
		if setting.Required {
			shown = "required"
		}
		fmt.Fprintf(page, "| %s | %s | %s | %s |\n", code(setting.Variable), code(setting.Key), shown, setting.Help)
	}
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
