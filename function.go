// Package lull is the function that `kn func` builds. LULL_FUNCTION chooses
// what it serves, so one image fits every Service.
package lull

import (
	"lull.dev/lull/functions"
	"lull.dev/lull/shared/serve"
)

// Function has the methods that func's scaffolding looks for.
type Function struct{ *serve.Handler }

// New is called by the scaffolding, which then calls Start.
func New() *Function { return &Function{serve.New(functions.All()...)} }
