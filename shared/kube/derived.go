package kube

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// The server derives fields from those that it is sent: a pull policy from an
// image's tag, policyTypes from the rules. It does so only while they are empty,
// so after an update they would still follow from the earlier values.
//
// managedFields credit a default to whoever made the request. So what Ensure
// alone has written, and did not ask for, is a default, and Ensure sends a change
// without those. What the server allocates, or admission adds, is credited to no one.

// dropDefaults edits the merged value of an object in which what is wanted has changed.
func (p position) dropDefaults(value tree) {
	want, _ := p.want.(tree)
	for key, item := range value {
		if want[key] == nil && (!p.shape.isRoot || key != "status") && p.child(key).managed.isAllDefaults(item) {
			delete(value, key)
		}
	}
	if p.shape.typ == reflect.TypeFor[corev1.ServiceSpec]() {
		p.releaseFromService(value)
	}
}

// isAllDefaults reports whether all of a value that is not wanted came from the server's defaults.
func (a authorship) isAllDefaults(value any) bool {
	if !a.isOursAlone() {
		return false
	}
	switch value := value.(type) {
	case tree:
		for key, item := range value {
			if !a.at("f:" + key).isAllDefaults(item) {
				return false
			}
		}
	case []any:
		return len(a.ours) == 0 // One that is tracked by its items may hold some of admission's.
	}
	return true
}

// releaseFromService undoes the two choices that a Service keeps when an update leaves them out.
func (p position) releaseFromService(spec tree) {
	want, _ := p.want.(tree)
	last, _ := p.last.(tree)
	hasAddress := spec["type"] != string(corev1.ServiceTypeExternalName) && spec["clusterIP"] != corev1.ClusterIPNone
	if hasAddress && last["ipFamilyPolicy"] != nil && spec["ipFamilyPolicy"] == nil {
		spec["ipFamilyPolicy"] = string(corev1.IPFamilyPolicySingleStack)
	}
	if want["allocateLoadBalancerNodePorts"] != false {
		return
	}
	ports := p.child("ports")
	items, _ := spec["ports"].([]any)
	for _, item := range items {
		author := ports.managed.at(ports.shape.managedKey(item)).at("f:nodePort")
		wanted, _ := want["ports"].([]any)
		isWanted := slices.ContainsFunc(wanted, func(port any) bool { return member(port, "nodePort") == member(item, "nodePort") })
		if port, ok := item.(tree); ok && !isWanted && len(author.others) == 0 {
			delete(port, "nodePort")
		}
	}
}

// removeAccountTwins edits a patch of a built-in kind. The server copies a pod's
// serviceAccountName to the deprecated serviceAccount, and back if it is empty.
func removeAccountTwins(patch tree) {
	for key := range patch {
		nested := subtree(patch, key)
		removeAccountTwins(nested)
		name, isEdited := nested["serviceAccountName"]
		if key == "spec" && isEdited && (name == nil || name == "") && nested["serviceAccount"] == nil {
			nested["serviceAccount"] = nil
		}
	}
}
