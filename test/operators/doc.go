// Package operators tests lull on operators that its authors did not write. Their
// CRDs, roles and webhook configurations are read from the module cache.
//
// For `lull plan`, JobSet, LeaderWorkerSet and Kubernetes' sample controller are
// built from their own main packages, which are tools of this module. The plan of an
// edit must equal what the same program then does to the cluster.
//
// For shared/adapt, the reconcilers and webhooks of the first two are imported.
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
