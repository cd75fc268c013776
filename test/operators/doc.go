// Package operators tests lull on unmodified operators. JobSet, LeaderWorkerSet and
// Kubernetes' sample controller are built from their own main packages, which are
// tools of this module, and their CRDs and roles are read from the module cache.
// All runs in a network namespace with no route out.
//
// The plan of an edit must equal what the same program then does to the cluster.
//
// The program in quirks has the habits that make sleep hard. Each is tried with the
// program run plainly, and under `lull serve` with the quiet source, where an
// activator does Knative's part.
//
// The same seeded histories are played in two clusters. In one an operator runs
// plainly. In the other it is at zero before each step, and lull, the source and the
// operator are killed at random. After every step the clusters must be the same.
// They have no kubelet and none of Kubernetes' own controllers. Stand-ins take turns
// with the operator, so that both pass through the same states however fast each is.
//
// LULL_SOAK=1 plays longer histories at full sizes. -seed chooses other histories.
package operators
