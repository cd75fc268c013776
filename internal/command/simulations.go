package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/local/runner"
)

// addSimulations gives `up` the program's simulations, and the flag that turns them off.
func (a *App) addSimulations(cmd *cobra.Command, session *runner.Session) {
	if len(a.simulations) == 0 {
		return
	}
	var names, unsimulated []string
	for _, simulation := range a.simulations {
		names = append(names, strings.ToLower(simulation.Name))
	}
	choices := strings.Join(names, ", ")
	cmd.Flags().StringSliceVar(&unsimulated, "real", nil, "call this `SERVICE` with your credentials, in place of its simulation: "+choices)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		for _, name := range unsimulated {
			if !slices.Contains(names, strings.ToLower(name)) {
				return fmt.Errorf("--real is %.60q: what is simulated is %s", name, choices)
			}
		}
		session.Simulations = slices.DeleteFunc(slices.Clone(a.simulations), func(simulation runner.Simulation) bool {
			return slices.ContainsFunc(unsimulated, func(name string) bool { return strings.EqualFold(name, simulation.Name) })
		})
		return nil
	}
}
