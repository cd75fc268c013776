// Package service builds a running function from its environment. `lull serve`
// and the package that `kn func` builds both serve what it makes.
package service

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/caarlos0/env/v11"
	"github.com/kelseyhightower/envconfig"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Defaults that lull.yaml shares.
const (
	DefaultNamespace   = "lull-system"
	DefaultConcurrency = 16
)

// The variables that every function reads.
const (
	FunctionVariable    = "LULL_FUNCTION"
	ModeVariable        = "LULL_MODE"
	RevisionVariable    = "LULL_REVISION"
	ConcurrencyVariable = "LULL_CONCURRENCY"
	NamespaceVariable   = "LULL_NAMESPACE"
	LogLevelVariable    = "LULL_LOG_LEVEL"
	AudienceVariable    = "LULL_AUTH_AUDIENCE"
	AccountsVariable    = "LULL_AUTH_ACCOUNTS"
	AddressVariable     = "LISTEN_ADDRESS"
	PortVariable        = "PORT"
)

// Variables describes those variables, for the reference.
func Variables() []function.Setting {
	return []function.Setting{
		{
			Variable: FunctionVariable, Required: true,
			Help: "A function's name, a comma-separated list, all, or deadletters; for the source, also declared. " +
				"all skips a function whose CRDs or required settings are missing",
		},
		{
			Variable: ModeVariable, Key: "mode", Default: string(kube.Apply),
			Help: "apply, or plan to report writes and make none. For a command that runs functions, plan also overrides -f and the installed mode",
		},
		{Variable: RevisionVariable, Help: "Set by the manifests, to tell the declared revision of a function from an older one"},
		{Variable: ConcurrencyVariable, Key: "concurrency", Default: strconv.Itoa(DefaultConcurrency), Help: "How many API calls may be in flight"},
		{Variable: NamespaceVariable, Key: "namespace", Default: DefaultNamespace, Help: "Where lull keeps its own records"},
		{Variable: LogLevelVariable, Key: "env", Default: "info", Help: "debug, info, warn or error"},
		{Variable: AudienceVariable, Key: "authentication", Help: "If set, each event needs a bearer token for this audience"},
		{Variable: AccountsVariable, Key: "authentication", Help: "The ServiceAccounts, as namespace/name, whose tokens are admitted"},
		{Variable: AddressVariable, Default: defaultAddress, Help: "Where to listen"},
		{Variable: PortVariable, Help: "The port to listen on, on all interfaces, unless " + AddressVariable + " is set"},
		{Variable: "KUBECONFIG", Help: "The cluster. Without it, the pod's own, or else the usual file"},
	}
}

// DefaultPort is Knative's too.
const DefaultPort = 8080

var defaultAddress = "127.0.0.1:" + strconv.Itoa(DefaultPort)

// Settings are what a process reads from its environment, a function's own
// settings aside.
type Settings struct {
	Functions   string
	Mode        kube.Mode
	Revision    string
	Concurrency int
	Namespace   string
	LogLevel    slog.Level
	Audience    string
	Accounts    []string
	Address     string
	// Sink, SinkCACerts and SinkOverrides are what a ContainerSource is given:
	// K_SINK, K_CA_CERTS and K_CE_OVERRIDES.
	Sink, SinkCACerts, SinkOverrides string
	// Environment is all of it, for the functions' own settings.
	Environment map[string]string
}

// Environ is the process's environment.
func Environ() map[string]string { return env.ToMap(os.Environ()) }

// FromEnvironment reads the process's variables. Names of functions, if any,
// replace LULL_FUNCTION.
func FromEnvironment(names ...string) (Settings, error) {
	return FromEnvironmentWith(nil, names...)
}

// FromEnvironmentWith is [FromEnvironment] with some variables replaced. func's
// runtime hands a function such a map, which may hold more than the process has.
func FromEnvironmentWith(overrides map[string]string, names ...string) (Settings, error) {
	var v variables
	err := envconfig.Process("", &v)
	if wrong, ok := errors.AsType[*envconfig.ParseError](err); ok {
		err = wrong.Err
	}
	if err != nil {
		return Settings{}, err
	}
	if err := v.override(overrides); err != nil {
		return Settings{}, err
	}
	environment := Environ()
	maps.Copy(environment, overrides)
	return v.settings(environment, names)
}

// ReadSettings takes the variables from a map, and none from the process.
func ReadSettings(environment map[string]string, names ...string) (Settings, error) {
	var v variables
	if err := v.override(environment); err != nil {
		return Settings{}, err
	}
	return v.settings(environment, names)
}

// override reads from a map, which envconfig cannot.
func (v *variables) override(values map[string]string) error {
	if len(values) == 0 {
		return nil
	}
	err := env.ParseWithOptions(v, env.Options{Environment: values, TagName: "envconfig"})
	if wrong, ok := errors.AsType[env.ParseError](err); ok {
		return wrong.Err
	}
	return err
}

// settings fills in defaults, and checks the variables that depend on each other.
func (v *variables) settings(environment map[string]string, names []string) (Settings, error) {
	s := Settings{
		Functions:     strings.ToLower(cmp.Or(strings.Join(names, ","), string(v.Functions))),
		Mode:          cmp.Or(kube.Mode(v.Mode), kube.Apply),
		Revision:      string(v.Revision),
		Concurrency:   cmp.Or(int(v.Concurrency), DefaultConcurrency),
		Namespace:     cmp.Or(string(v.Namespace), DefaultNamespace),
		LogLevel:      slog.Level(v.LogLevel),
		Audience:      string(v.Audience),
		Accounts:      strings.Fields(strings.ReplaceAll(v.Accounts, ",", " ")),
		Address:       cmp.Or(string(v.Address), defaultAddress),
		Sink:          string(v.Sink),
		SinkCACerts:   v.SinkCACerts,
		SinkOverrides: string(v.SinkOverrides),
		Environment:   environment,
	}
	if v.Address == "" && v.Port != "" {
		if !isPort(string(v.Port)) {
			return s, wrongValue(PortVariable, string(v.Port), "a port such as 8080")
		}
		s.Address = net.JoinHostPort("", string(v.Port))
	}
	if (s.Audience == "") != (len(s.Accounts) == 0) {
		return s, fmt.Errorf("set both of %s and %s, or neither", AudienceVariable, AccountsVariable)
	}
	return s, nil
}
