package service

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
)

// maxNameLength keeps a CronJob's name, lull-NAME-sweep, within its 52 characters.
const maxNameLength = 40

// reservedNames select several functions, or name a shared folder or Service.
var reservedNames = []string{engine.All, declaration.Declared, deadletter.Name, "base", "crds", "planner", "source"}

// CheckName refuses what cannot name a function and its objects.
func CheckName(name string) error {
	if len(name) > maxNameLength || len(validation.IsDNS1035Label(name)) > 0 {
		return fmt.Errorf("%.60q cannot name a function: use up to %d lower-case letters, digits and inner dashes, with a letter first",
			name, maxNameLength)
	}
	if slices.Contains(reservedNames, name) {
		return fmt.Errorf("%q cannot name a function: lull keeps that name for a part of its own", name)
	}
	return nil
}

// CheckFunctions refuses a list that no program can be made of.
func CheckFunctions(functions []*function.Function) error {
	if len(functions) == 0 {
		return errors.New("the program has no function: pass at least one, made by function.Declare")
	}
	seen := map[string]bool{}
	for i, fn := range functions {
		if fn == nil {
			return fmt.Errorf("function %d of the program's %d is nil: make it with function.Declare", i+1, len(functions))
		}
		if err := CheckName(fn.Name); err != nil {
			return err
		}
		if seen[fn.Name] {
			return fmt.Errorf("the program has two functions named %s: give each a name of its own", fn.Name)
		}
		seen[fn.Name] = true
	}
	return nil
}
