// Package api defines the WorkloadGuard resource.
//
// +groupName=lull.dev
// +versionName=v1alpha1
package api

//go:generate go tool -modfile=../../../tools/go.mod controller-gen crd paths=. output:crd:dir=.

import (
	_ "embed" // For the CRD.

	"lull.dev/lull/shared/kube"
)

// CRD is the definition of WorkloadGuard, generated from types.go.
//
//go:embed lull.dev_workloadguards.yaml
var CRD []byte

// Resource reads and writes guards.
var Resource = kube.Resource[WorkloadGuard]{Kind: kube.Kind{
	Group: "lull.dev", Version: "v1alpha1", Name: "WorkloadGuard", Plural: "workloadguards", Custom: true,
}}
