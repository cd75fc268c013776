package cli_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/cli"
	"lull.dev/lull/shared/function"
)

// namesVariable makes the test binary a program of the functions that it lists.
const namesVariable = "TEST_FUNCTION_NAMES"

func TestMain(m *testing.M) {
	names, isProgram := os.LookupEnv(namesVariable)
	if !isProgram {
		os.Exit(m.Run())
	}
	var functions []*function.Function
	for name := range strings.FieldsSeq(names) {
		functions = append(functions, function.Declare(name, "Does nothing", func(struct{}) function.Spec { return function.Spec{} }))
	}
	cli.Main(functions...)
}

func TestAProgramHasItsFilesNameAndChecksItsFunctions(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	for names, want := range map[string]struct {
		code   int
		output string
	}{
		"a b":    {0, "team-ops plan a"},
		"":       {2, "team-ops: the program has no function"},
		"a a":    {2, "team-ops: the program has two functions named a"},
		"source": {2, `team-ops: "source" cannot name a function`},
	} {
		command := exec.CommandContext(t.Context(), self, "plan", "--help")
		command.Args[0], command.Env = "/opt/bin/team-ops", []string{namesVariable + "=" + names}
		output, err := command.CombinedOutput()
		require.Equal(t, want.code, command.ProcessState.ExitCode(), err)
		require.Contains(t, string(output), want.output)
	}
}
