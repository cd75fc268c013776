package installed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
)

var errUnknownSettings = errors.New("no Service or declaration in sight gives its settings: pass -f with the file that was applied")

// unlessUnknown drops [errUnknownSettings] if the user chose the settings, since no installed ones are known to differ.
func unlessUnknown(err error, chosen bool) error {
	if chosen && errors.Is(err, errUnknownSettings) {
		return nil
	}
	return err
}

// requireSettings fails unless variables give a function the settings that it is
// installed with, since those often limit what it may touch. declared is nil for another program's function.
func (d Deployed) requireSettings(declared *function.Function, variables map[string]string) error {
	if declared == nil || len(declared.Settings) == 0 || d.Mode() == "" {
		return nil
	}
	if d.Service == nil {
		return d.requireDigest(declared, variables)
	}
	var differing, hidden []string
	installed := d.Variables()
	for _, setting := range declared.Settings {
		switch {
		case d.hides(setting.Variable) && variables[setting.Variable] == "":
			hidden = append(hidden, setting.Variable)
		case d.hides(setting.Variable):
		case cmp.Or(installed[setting.Variable], setting.Default) != cmp.Or(variables[setting.Variable], setting.Default):
			differing = append(differing, setting.Variable)
		}
	}
	switch {
	case len(hidden) > 0:
		return fmt.Errorf("the Service of %s may take %s from a Secret or ConfigMap: pass -f with a file that has it",
			declared.Name, strings.Join(hidden, ", "))
	case len(differing) > 0:
		return fmt.Errorf("%s is installed with %s set otherwise than in this run: pass -f with the file that was applied, or sweep --installed",
			declared.Name, strings.Join(differing, ", "))
	}
	return nil
}

// hides reports whether an overlay may have given the Service a variable whose value it does not show.
func (d Deployed) hides(variable string) bool {
	return slices.ContainsFunc(d.Service.Spec.Template.Spec.Containers, func(container corev1.Container) bool {
		index := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == variable })
		if index < 0 {
			return len(container.EnvFrom) > 0
		}
		return container.Env[index].ValueFrom != nil
	})
}

func (d Deployed) requireDigest(declared *function.Function, variables map[string]string) error {
	settings := map[string]string{}
	for _, setting := range declared.Settings {
		settings[setting.Variable] = variables[setting.Variable]
	}
	switch {
	case d.Declaration == nil || d.Declaration.Settings == "":
		return fmt.Errorf("%s: %w", declared.Name, errUnknownSettings)
	case d.Declaration.Settings != declaration.SettingsDigest(settings):
		return fmt.Errorf("%s is installed with other settings, and no Service is in sight to give them: pass -f with the file that was applied",
			declared.Name)
	}
	return nil
}

// takeSettings gives a run that has no settings of its own the installed ones.
func (r *Runnable) takeSettings(declared *function.Function, deployed Deployed) error {
	if deployed.Service != nil {
		r.Variables = deployed.Variables()
		r.Spec, r.Unset = declared.Configure(r.Variables)
	}
	return cmp.Or(r.Unset, deployed.requireSettings(declared, r.Variables))
}
