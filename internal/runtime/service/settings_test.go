package service_test

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/kube"
)

// read gives the settings of a process with just these variables, and checks
// that the same variables in a map give the same.
func read(t *testing.T, variables map[string]string) (service.Settings, error) {
	for name := range service.Environ() {
		if strings.HasPrefix(name, "LULL_") || strings.HasPrefix(name, "K_") || name == "PORT" || name == "LISTEN_ADDRESS" {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}
	fromMap, mapErr := service.FromEnvironmentWith(variables)
	for name, value := range variables {
		t.Setenv(name, value)
	}
	settings, err := service.FromEnvironment()
	require.Equal(t, err, mapErr)
	require.Equal(t, settings, fromMap)
	settings.Environment = nil
	return settings, err
}

func TestUnsetBlankAndStrayVariablesGiveTheDefaults(t *testing.T) {
	empty, blank := map[string]string{}, map[string]string{}
	for _, setting := range service.Variables() {
		empty[setting.Variable], blank[setting.Variable] = "", " \r\n"
	}
	stray := map[string]string{"NAMESPACE": "other", "MODE": "plan", "CONCURRENCY": "x", "FUNCTIONS": "a", "ADDRESS": "x", "SINK": "x"}
	for _, variables := range []map[string]string{nil, empty, blank, stray} {
		settings, err := read(t, variables)
		require.NoError(t, err)
		require.Equal(t, service.Settings{
			Mode: kube.Apply, Concurrency: 16, Namespace: "lull-system", Address: "127.0.0.1:8080", Accounts: []string{},
		}, settings)
	}
}

func TestEveryVariableIsRead(t *testing.T) {
	settings, err := read(t, map[string]string{
		"LULL_FUNCTION": " Toy ", "LULL_MODE": "Plan\r", "LULL_CONCURRENCY": "010", "LULL_NAMESPACE": "ops ", "LULL_LOG_LEVEL": "DEBUG",
		"LULL_AUTH_AUDIENCE": "us", "LULL_AUTH_ACCOUNTS": "a/b, c/d e/f", "PORT": "9090",
		"K_SINK": "http://broker", "K_CA_CERTS": "PEM\n", "K_CE_OVERRIDES": "{}",
	})
	require.NoError(t, err)
	require.Equal(t, service.Settings{
		Functions: "toy", Mode: kube.Plan, Concurrency: 10, Namespace: "ops", LogLevel: slog.LevelDebug,
		Audience: "us", Accounts: []string{"a/b", "c/d", "e/f"}, Address: ":9090",
		Sink: "http://broker", SinkCACerts: "PEM\n", SinkOverrides: "{}",
	}, settings)

	settings, err = read(t, map[string]string{"LISTEN_ADDRESS": "[::1]:0", "PORT": "tcp://10.0.0.1:80"})
	require.NoError(t, err)
	require.Equal(t, "[::1]:0", settings.Address)
}

func TestAWrongVariableIsNamed(t *testing.T) {
	for assignment, message := range map[string]string{
		"LULL_MODE=shadow":      `LULL_MODE is "shadow": set it to apply or plan`,
		"LULL_CONCURRENCY=0":    `LULL_CONCURRENCY is "0": set it to a number from 1 to 1000`,
		"LULL_CONCURRENCY=many": `LULL_CONCURRENCY is "many": set it to a number from 1 to 1000`,
		"LULL_NAMESPACE=a/b":    `LULL_NAMESPACE is "a/b": set it to the name of a namespace`,
		"LULL_LOG_LEVEL=loud":   `LULL_LOG_LEVEL is "loud": set it to debug, info, warn or error`,
		"PORT=70000":            `PORT is "70000": set it to a port such as 8080`,
		"LISTEN_ADDRESS=8080":   `LISTEN_ADDRESS is "8080": set it to a host and port such as 127.0.0.1:8080`,
		"LULL_AUTH_AUDIENCE=us": "set both of LULL_AUTH_AUDIENCE and LULL_AUTH_ACCOUNTS, or neither",
	} {
		name, value, _ := strings.Cut(assignment, "=")
		_, err := read(t, map[string]string{name: value})
		require.EqualError(t, err, message)
	}
}
