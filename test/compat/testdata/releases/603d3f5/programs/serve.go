package limits

import "lull.dev/lull/shared/serve"

// New is the entry point of an image that `kn func` builds.
func New() *serve.Handler { return serve.New(Function) }
