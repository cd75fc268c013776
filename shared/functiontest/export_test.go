package functiontest

import "testing"

// RunScenario runs one scenario with any testing.TB, so that a test can see it fail.
func (s Suite) RunScenario(t testing.TB, scenario Scenario) { s.run(t, scenario) }
