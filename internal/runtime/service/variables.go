package service

import (
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/shared/kube"
)

// variables is what envconfig fills. Each tag is a full name, since with a
// prefix envconfig would fall back on a bare NAMESPACE or MODE.
//
// A template often renders an unset value as a blank one, for which envconfig
// gives no default. So each type reads blank as zero, and defaults come later.
type variables struct {
	Functions     trimmed     `envconfig:"LULL_FUNCTION"`
	Mode          mode        `envconfig:"LULL_MODE"`
	Revision      trimmed     `envconfig:"LULL_REVISION"`
	Concurrency   concurrency `envconfig:"LULL_CONCURRENCY"`
	Namespace     namespace   `envconfig:"LULL_NAMESPACE"`
	LogLevel      logLevel    `envconfig:"LULL_LOG_LEVEL"`
	Audience      trimmed     `envconfig:"LULL_AUTH_AUDIENCE"`
	Accounts      string      `envconfig:"LULL_AUTH_ACCOUNTS"`
	Address       address     `envconfig:"LISTEN_ADDRESS"`
	Port          trimmed     `envconfig:"PORT"`
	Sink          trimmed     `envconfig:"K_SINK"`
	SinkCACerts   string      `envconfig:"K_CA_CERTS"`
	SinkOverrides trimmed     `envconfig:"K_CE_OVERRIDES"`
}

type (
	trimmed     string
	mode        kube.Mode
	concurrency int
	namespace   string
	logLevel    slog.Level
	address     string
)

func (t *trimmed) UnmarshalText(text []byte) error {
	*t = trimmed(trim(text))
	return nil
}

func (m *mode) UnmarshalText(text []byte) error {
	value := kube.Mode(strings.ToLower(trim(text)))
	if value != "" && value != kube.Apply && value != kube.Plan {
		return wrongValue(ModeVariable, string(text), "apply or plan")
	}
	*m = mode(value)
	return nil
}

func (c *concurrency) UnmarshalText(text []byte) error {
	if trim(text) == "" {
		return nil
	}
	value, err := strconv.Atoi(trim(text))
	if err != nil || value < 1 || value > 1000 {
		return wrongValue(ConcurrencyVariable, string(text), "a number from 1 to 1000")
	}
	*c = concurrency(value)
	return nil
}

func (n *namespace) UnmarshalText(text []byte) error {
	value := trim(text)
	if value != "" && len(validation.IsDNS1123Label(value)) > 0 {
		return wrongValue(NamespaceVariable, string(text), "the name of a namespace")
	}
	*n = namespace(value)
	return nil
}

func (l *logLevel) UnmarshalText(text []byte) error {
	if trim(text) == "" {
		return nil
	}
	if err := (*slog.Level)(l).UnmarshalText([]byte(trim(text))); err != nil {
		return wrongValue(LogLevelVariable, string(text), "debug, info, warn or error")
	}
	return nil
}

func (a *address) UnmarshalText(text []byte) error {
	value := trim(text)
	_, port, err := net.SplitHostPort(value)
	if value != "" && (err != nil || !isPort(port)) {
		return wrongValue(AddressVariable, string(text), "a host and port such as 127.0.0.1:8080")
	}
	*a = address(value)
	return nil
}

func trim(text []byte) string { return strings.TrimSpace(string(text)) }

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

func wrongValue(variable, value, wanted string) error {
	return fmt.Errorf("%s is %.60q: set it to %s", variable, value, wanted)
}
