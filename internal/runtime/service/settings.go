// Package service builds a running function from its environment. `lull serve`
// and the package that `kn func` builds both serve what it makes.
package service

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/caarlos0/env/v11"
	"k8s.io/apimachinery/pkg/util/validation"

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
		{Variable: FunctionVariable, Required: true, Help: "A function's name, a comma-separated list, all, or deadletters. all skips a function whose CRDs or required settings are missing"},
		{Variable: ModeVariable, Key: "mode", Default: string(kube.Apply), Help: "apply, or plan to report writes and make none. For a command that runs functions, plan also overrides -f and the installed mode"},
		{Variable: ConcurrencyVariable, Key: "concurrency", Default: strconv.Itoa(DefaultConcurrency), Help: "How many API calls may be in flight"},
		{Variable: NamespaceVariable, Key: "namespace", Default: DefaultNamespace, Help: "Where lull keeps its own records"},
		{Variable: LogLevelVariable, Key: "env", Default: "info", Help: "debug, info, warn or error"},
		{Variable: AudienceVariable, Key: "authentication", Help: "If set, each event needs a bearer token for this audience"},
		{Variable: AccountsVariable, Key: "authentication", Help: "The ServiceAccounts, as namespace/name, whose tokens are admitted"},
		{Variable: AddressVariable, Default: fmt.Sprint("127.0.0.1:", DefaultPort), Help: "Where to listen"},
		{Variable: PortVariable, Help: "The port to listen on, on all interfaces, unless " + AddressVariable + " is set"},
		{Variable: "KUBECONFIG", Help: "The cluster. Without it, the pod's own, or else the usual file"},
	}
}

// DefaultPort is Knative's too.
const DefaultPort = 8080

// Settings are what a process reads from its environment, a function's own
// settings aside.
type Settings struct {
	Functions   string
	Mode        kube.Mode
	Concurrency int
	Namespace   string
	LogLevel    slog.Level
	Audience    string
	Accounts    []string
	Address     string
	// Environment is all of it.
	Environment map[string]string
}

// Environ is the process's environment.
func Environ() map[string]string { return env.ToMap(os.Environ()) }

// ReadSettings checks the environment, and fills in defaults. Names of
// functions, if any, replace LULL_FUNCTION.
func ReadSettings(environment map[string]string, names ...string) (Settings, error) {
	get := func(name, fallback string) string { return cmp.Or(strings.TrimSpace(environment[name]), fallback) }
	s := Settings{
		Functions:   strings.ToLower(cmp.Or(strings.Join(names, ","), get(FunctionVariable, ""))),
		Mode:        kube.Mode(strings.ToLower(get(ModeVariable, string(kube.Apply)))),
		Namespace:   get(NamespaceVariable, DefaultNamespace),
		Audience:    get(AudienceVariable, ""),
		Accounts:    strings.Fields(strings.ReplaceAll(environment[AccountsVariable], ",", " ")),
		Address:     get(AddressVariable, fmt.Sprint("127.0.0.1:", DefaultPort)),
		Environment: environment,
	}
	addressFrom := AddressVariable
	if port := get(PortVariable, ""); port != "" && get(AddressVariable, "") == "" {
		s.Address, addressFrom = ":"+port, PortVariable
	}
	wrong := func(name, wanted string) (Settings, error) {
		return s, fmt.Errorf("%s is %.60q: set it to %s", name, environment[name], wanted)
	}
	s.Concurrency, _ = strconv.Atoi(get(ConcurrencyVariable, strconv.Itoa(DefaultConcurrency))) // Zero if it is no number.
	_, port, _ := net.SplitHostPort(s.Address)
	_, badPort := strconv.ParseUint(port, 10, 16)
	switch {
	case s.Mode != kube.Apply && s.Mode != kube.Plan:
		return wrong(ModeVariable, "apply or plan")
	case s.Concurrency < 1 || s.Concurrency > 1000:
		return wrong(ConcurrencyVariable, "a number from 1 to 1000")
	case len(validation.IsDNS1123Label(s.Namespace)) > 0:
		return wrong(NamespaceVariable, "the name of a namespace")
	case s.LogLevel.UnmarshalText([]byte(get(LogLevelVariable, "info"))) != nil:
		return wrong(LogLevelVariable, "debug, info, warn or error")
	case badPort != nil && addressFrom == PortVariable:
		return wrong(PortVariable, "a port such as 8080")
	case badPort != nil:
		return wrong(AddressVariable, "a host and port such as 127.0.0.1:8080")
	case (s.Audience == "") != (len(s.Accounts) == 0):
		return s, errors.New("set both of " + AudienceVariable + " and " + AccountsVariable + ", or neither")
	}
	return s, nil
}
