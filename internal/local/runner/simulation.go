package runner

import (
	"fmt"
	"strings"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/shared/kube"
)

// Simulation stands in for a service outside the cluster, so that a function on
// this machine does not reach the real one with the user's credentials.
type Simulation struct {
	// Name is the service's, and Function is its caller.
	Name, Function string
	// Start gets a client that only reads. throwaway is true of the session's own cluster.
	Start func(cluster *kube.Client, throwaway bool) (Simulator, error)
}

// Simulator is a running [Simulation].
type Simulator interface {
	// Divert points a child's environment at the simulator. If that names an
	// endpoint on this machine, it changes nothing and returns false.
	Divert(environment map[string]string) bool
	Close()
}

// simulate starts every simulation, since a saved file may add any function. Call stop after an error too.
func (s *Session) simulate() (stop func(), _ error) {
	var running []Simulator
	stop = func() {
		for _, simulator := range running {
			simulator.Close()
		}
	}
	cluster, err := kube.Connect(s.Config, config.DefaultConcurrency)
	if err != nil {
		return stop, err
	}
	for _, simulation := range s.Simulations {
		simulator, err := simulation.Start(cluster.NewClient(kube.Plan), s.OwnCluster)
		if err != nil {
			return stop, err
		}
		running = append(running, simulator)
	}
	s.Adjust = func(service string, environment map[string]string) {
		for i, simulation := range s.Simulations {
			if simulation.Function == service && running[i].Divert(environment) {
				s.Report(service, fmt.Sprintf("%s is simulated, and your credentials are not used; for the real one, add --real %s",
					simulation.Name, strings.ToLower(simulation.Name)))
			}
		}
	}
	return stop, nil
}
