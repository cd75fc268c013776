package adapter

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/kube"
)

// The values of LULL_RUN.
const (
	runServe    = "serve"
	runDescribe = "describe"
	runPlan     = "plan"
	runSweep    = "sweep"
	runWebhooks = "webhooks"
)

// The values of LULL_SKIP.
const (
	skipWebhooks  = "webhooks"
	skipRunnables = "runnables"
)

// Process is what a program has of the world outside it.
type Process struct {
	// Path is the binary's.
	Path           string
	Environment    map[string]string
	Stdout, Stderr io.Writer
	// Exit ends the process. A plan's exit code cannot be left to the program,
	// which exits with 1 on any error, and 1 means that there are changes.
	Exit func(code int)
}

// ThisProcess is the running one.
func ThisProcess() Process {
	return Process{Path: os.Args[0], Environment: service.Environ(), Stdout: os.Stdout, Stderr: os.Stderr, Exit: os.Exit}
}

func (p Process) word(variable string) string {
	return strings.ToLower(strings.TrimSpace(p.Environment[variable]))
}

// settings are the usual ones, with Functions as the program's one name.
type settings struct {
	service.Settings
	run, output string
	skipped     []string
}

func readSettings(process Process) (settings, error) {
	s := settings{
		run: process.word(service.RunVariable), output: process.word(service.OutputVariable),
		skipped: strings.Fields(strings.ReplaceAll(process.word(service.SkipVariable), ",", " ")),
	}
	if !slices.Contains([]string{runServe, runDescribe, runPlan, runSweep}, s.run) {
		return s, fmt.Errorf("%s is %.60q: use serve, describe, plan, sweep or webhooks, or leave it unset", service.RunVariable, s.run)
	}
	if !slices.Contains([]string{"", "json", "yaml"}, s.output) {
		return s, fmt.Errorf("%s is %.60q: use json or yaml, or leave it unset", service.OutputVariable, s.output)
	}
	for _, part := range s.skipped {
		if part != skipWebhooks && part != skipRunnables {
			return s, fmt.Errorf("%s names %.60q: use %s, %s or both", service.SkipVariable, part, skipWebhooks, skipRunnables)
		}
	}
	var err error
	s.Settings, err = service.ReadSettings(process.Environment)
	if err != nil {
		return s, err
	}
	if s.run == runPlan || s.run == runDescribe {
		s.Mode = kube.Plan
	}
	// The name finds the record. A guess would miss a pause, and the lock.
	if s.Functions == "" && (s.run == runServe || s.run == runSweep) {
		return s, fmt.Errorf("%s is not set: set it to the name that the program has in lull.yaml", service.FunctionVariable)
	}
	s.Functions = cmp.Or(s.Functions, defaultName(process.Path))
	if err := service.CheckName(s.Functions); err != nil {
		return s, fmt.Errorf("%s: %w", service.FunctionVariable, err)
	}
	return s, nil
}

func defaultName(binary string) string {
	name := strings.ToLower(filepath.Base(binary))
	if service.CheckName(name) != nil {
		return "operator"
	}
	return name
}
