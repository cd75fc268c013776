// Command peer is package marker on plain controller-runtime. It links nothing of lull's.
package main

import (
	ctrl "sigs.k8s.io/controller-runtime"

	"lull.dev/lull/test/bench/peer/marker"
)

func main() { marker.Main(ctrl.NewManager) }
