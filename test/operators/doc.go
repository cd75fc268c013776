// Package operators tests shared/adapt on operators that lull's authors did not
// write: JobSet and LeaderWorkerSet. Their reconcilers and webhooks are imported,
// and their CRDs, roles and webhook configurations are read from the module cache.
//
// The same seeded histories are played in two clusters. In one, each operator runs
// on plain controller-runtime. In the other it sleeps under `lull up`, and its
// process is killed whenever it has no event in hand. After every step, the
// clusters must be the same.
//
// The clusters have no kubelet and none of Kubernetes' own controllers. Stand-ins
// take turns with the operator, so that both clusters pass through the same states
// however fast each is.
//
// LULL_SOAK=1 plays longer histories, and -seed chooses others.
package operators
