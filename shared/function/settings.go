package function

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/caarlos0/env/v11"
)

// Setting describes one field of a function's settings.
type Setting struct {
	// Variable is its name in the environment, and Key in lull.yaml.
	Variable, Key string
	Default, Help string
	Required      bool

	field string
}

var errUnset = errors.New("must be set")

// IsUnset reports whether err says only that required settings are missing.
func IsUnset(err error) bool { return errors.Is(err, errUnset) }

func describe[S any]() []Setting {
	var settings []Setting
	for field := range reflect.TypeFor[S]().Fields() {
		if variable := field.Tag.Get("env"); variable != "" {
			settings = append(settings, Setting{
				Variable: variable,
				Key:      field.Tag.Get("json"),
				Default:  field.Tag.Get("envDefault"),
				Help:     field.Tag.Get("help"),
				Required: field.Tag.Get("required") == "true",
				field:    field.Name,
			})
		}
	}
	return settings
}

func parse[S any](settings []Setting, environment map[string]string) (S, error) {
	// Never nil, or the library would read the process's environment.
	given := map[string]string{}
	var unset []string
	for _, setting := range settings {
		if value := environment[setting.Variable]; strings.TrimSpace(value) != "" {
			given[setting.Variable] = tidy(value)
		} else if setting.Required {
			unset = append(unset, setting.Variable)
		}
	}
	values, err := env.ParseAsWithOptions[S](env.Options{
		Environment: given,
		FuncMap:     map[reflect.Type]env.ParserFunc{reflect.TypeFor[[]string](): parseList},
	})
	if err != nil {
		return values, nameVariable(settings, err)
	}
	if len(unset) > 0 {
		return values, fmt.Errorf("%s %w", strings.Join(unset, ", "), errUnset)
	}
	if validator, ok := any(&values).(interface{ Validate() error }); ok {
		return values, validator.Validate()
	}
	return values, nil
}

// tidy trims a one-line value. In a longer one, such as YAML, space has meaning.
func tidy(value string) string {
	if trimmed := strings.TrimSpace(value); !strings.Contains(trimmed, "\n") {
		return trimmed
	}
	return value
}

func parseList(text string) (any, error) {
	return strings.Fields(strings.ReplaceAll(text, ",", " ")), nil
}

// nameVariable restates an error about a Go field in the user's terms.
func nameVariable(settings []Setting, err error) error {
	if failure, ok := errors.AsType[env.ParseError](err); ok {
		for _, setting := range settings {
			if setting.field == failure.Name {
				return fmt.Errorf("%s is not valid: %w", setting.Variable, failure.Err)
			}
		}
	}
	return err
}
