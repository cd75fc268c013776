// Package adapt lets a controller-runtime program sleep, and show what it would
// do, with one line changed:
//
//	mgr, err := adapt.NewManager(cfg, options) // was ctrl.NewManager(cfg, options)
//
// The variable LULL_RUN says what the manager's Start does:
//
//	unset     exactly what controller-runtime does
//	plan      print what a sweep would change; lull plan is safer, since it holds back every client
//	describe  print what the program watches, for lull.yaml
//	serve     reconcile on events over HTTP, as the function that LULL_FUNCTION names
//	sweep     reconcile every object once
//	webhooks  run all but the controllers
//
// With plan, describe, serve and sweep there is no cache: every read is live.
// Start refuses by name what cannot sleep, and says what to do about it.
// docs/operators.md has the rest.
package adapt

import (
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"lull.dev/lull/internal/adapter"
)

// NewManager takes the place of ctrl.NewManager.
//
// Unless LULL_RUN is unset or webhooks, it wraps the transport of config, in
// place. A plan then holds back the writes of the manager's clients, and of any
// that are later made from config or from the manager's GetConfig. It cannot hold
// back those of a client that was made earlier or from another config, nor calls
// to anything outside Kubernetes.
func NewManager(config *rest.Config, options manager.Options) (manager.Manager, error) {
	return adapter.NewManager(config, options, adapter.ThisProcess())
}
