// Package test holds the scenario rig, the fault matrix and the helpers that run
// the lull program. Only tests import it.
package test
