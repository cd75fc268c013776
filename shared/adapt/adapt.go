// Package adapt lets a controller-runtime program run as a lull function.
package adapt

import (
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// NewManager takes the place of ctrl.NewManager.
func NewManager(config *rest.Config, options manager.Options) (manager.Manager, error) {
	return manager.New(config, options)
}
