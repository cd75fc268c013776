// Package functiontest runs a function's scenarios against a real API server,
// as a ServiceAccount with only the permissions that the function declares.
//
//	func TestMain(m *testing.M) { functiontest.Main(m) }
//
//	func TestScenarios(t *testing.T) { suite.Run(t) }
//
// A [Scenario] sets objects up in an empty [World], delivers events and checks
// each [Outcome]. Every delivery goes to a new copy of the function, as after a
// cold start. Two checks come unasked: the plan of each event lists what the
// event then writes, and a repeat of the last event writes nothing.
// [World.RequireWake] checks that a change would send an event at all.
// [lull.dev/lull/shared/functiontest/faults] replays the same scenarios with
// crashes, failed calls and races.
//
// # The cluster
//
// A test package starts one kube-apiserver and etcd, on loopback. They come from
// the folder in KUBEBUILDER_ASSETS, or else from the user's cache. The first run
// on a machine downloads them. If it cannot, it builds them, which takes up to
// 10 minutes: give go test -timeout 30m.
//
// Nothing else runs, so a scenario plays the part of other controllers. No pod
// starts and no Deployment gets a status until you call [EditStatus]. Children
// outlive their owner, and a deleted Namespace stays terminating, until you call
// [World.Remove]. No webhook is called, and Spec.Confinements are not enforced.
//
// Names from generateName are the same in each run of a scenario. Spell them
// like "web-*" in a [Call] and in [Outcome.Wrote].
package functiontest
