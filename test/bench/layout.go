package main

import "fmt"

// The namespaces of the three sorts of pod.
const (
	shop      = "shop"
	games     = "games"
	offloaded = "offloaded"
)

const (
	// One node in so many is virtual, has admin VFs, has a trunk, or adds a guard.
	virtualEvery, vfEvery, trunkEvery, guardEvery = 20, 10, 20, 50

	podsPerNode      = 30
	podsPerVirtual   = 110
	probedPerNode    = 5
	podsPerTwenty    = virtualEvery*podsPerNode - podsPerVirtual
	ordinaryInTwenty = virtualEvery - 1

	// failing is the virtual node whose failures are timed.
	failing = 0
)

// Liqo's labels.
const (
	offloadedLabel = "liqo.io/shadowPod"
	markLabel      = "liqo.io/remote-unavailable"
)

// The functions.
const (
	podstatus     = "podstatus"
	flowconfig    = "flowconfig"
	nodepodprobe  = "nodepodprobe"
	workloadguard = "workloadguard"
	vpcnode       = "vpcnode"
)

// keysOf is how many keys a function's sweep has work for.
func keysOf(function string, nodes int) int {
	switch function {
	case podstatus:
		return nodes / virtualEvery
	case flowconfig:
		return nodes / vfEvery
	case workloadguard:
		return nodes / guardEvery
	}
	return nodes - nodes/virtualEvery
}

// vfNode is the number of the i-th node with VFs.
func vfNode(i int) int { return i*vfEvery + 1 }

func isVirtual(node int) bool { return node%virtualEvery == 0 }
func hasVFs(node int) bool    { return node%vfEvery == 1 }
func hasTrunk(node int) bool  { return node%trunkEvery == 1 }

func nodeName(node int) string     { return fmt.Sprintf("node-%04d", node) }
func podName(node, pod int) string { return fmt.Sprintf("pod-%04d-%03d", node, pod) }
func guardName(node int) string    { return fmt.Sprint("addon-", node/guardEvery) }
func instanceID(node int) string   { return fmt.Sprintf("i-%017x", node) }

// podsOn makes any twenty nodes hold 600 pods, flowconfig's among them.
func podsOn(node int) int {
	if isVirtual(node) {
		return podsPerVirtual
	}
	count := podsPerTwenty / ordinaryInTwenty
	if node%virtualEvery <= podsPerTwenty%ordinaryInTwenty {
		count++
	}
	if hasVFs(node) {
		count--
	}
	return count
}

func namespaceOf(node, pod int) string {
	switch {
	case isVirtual(node):
		return offloaded
	case pod < probedPerNode:
		return games
	}
	return shop
}
