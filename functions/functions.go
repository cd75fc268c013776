// Package functions lists the functions that lull ships.
package functions

import (
	"lull.dev/lull/functions/flowconfig"
	"lull.dev/lull/functions/nodepodprobe"
	"lull.dev/lull/functions/podstatus"
	"lull.dev/lull/functions/vpcnode"
	"lull.dev/lull/functions/workloadguard"
	"lull.dev/lull/shared/function"
)

// All is every function, in the order that the docs present them.
func All() []*function.Function {
	return []*function.Function{
		podstatus.Function,
		flowconfig.Function,
		nodepodprobe.Function,
		workloadguard.Function,
		vpcnode.Function,
	}
}
