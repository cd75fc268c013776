// Command adapted is the peer with the one line changed, so LULL_RUN chooses how it runs.
package main

import (
	"lull.dev/lull/shared/adapt"
	"lull.dev/lull/test/bench/peer/marker"
)

func main() { marker.Main(adapt.NewManager) }
