package overlay

import (
	_ "embed"
	"encoding/base64"
	"math"
	"path"
	"strings"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"
)

// The server's OpenAPI has every default of a CRD, and few of the built-in
// kinds'. Those here cover the kinds that operators mostly write, and a test
// holds them against a real server.

//go:embed defaults.yaml
var constantsYAML []byte

var constants = sync.OnceValue(func() map[string]tree {
	var byType map[string]tree
	utilruntime.Must(yaml.Unmarshal(constantsYAML, &byType))
	return byType
})

// fillBuiltIn sets the defaults of one built-in type, such as core.v1.Container.
func fillBuiltIn(typeName string, o tree) {
	fillDependent(typeName, o)
	if defaults, ok := constants()[typeName]; ok {
		fill(o, copyOf(defaults).(tree))
	}
}

// fillDependent sets the defaults that depend on other fields.
func fillDependent(typeName string, o tree) {
	switch typeName {
	case "core.v1.Container", "core.v1.EphemeralContainer":
		image, _ := o["image"].(string)
		fill(o, tree{"imagePullPolicy": pullPolicy(image)})
	case "core.v1.PodSpec":
		fill(o, tree{"serviceAccountName": o["serviceAccount"]})
		o["serviceAccount"] = o["serviceAccountName"]
	case "core.v1.Volume":
		if len(o) == 1 {
			o["emptyDir"] = tree{}
		}
	case "core.v1.ServiceSpec":
		fillService(o)
	case "core.v1.Secret":
		for key, text := range at(o, "stringData") {
			text, _ := text.(string)
			ensure(o, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		delete(o, "stringData")
	case "core.v1.Namespace":
		ensure(ensure(o, "metadata"), "labels")["kubernetes.io/metadata.name"] = at(o, "metadata")["name"]
	case "apps.v1.DeploymentStrategy", "apps.v1.DaemonSetUpdateStrategy":
		if o["type"] == nil || o["type"] == "RollingUpdate" {
			fill(o, tree{"type": "RollingUpdate", "rollingUpdate": tree{}})
		}
	case "apps.v1.StatefulSetUpdateStrategy":
		if o["type"] == nil {
			fill(o, tree{"type": "RollingUpdate", "rollingUpdate": tree{}})
		}
	case "batch.v1.Job":
		fillJob(ensure(o, "spec"))
	case "rbac.v1.RoleRef", "rbac.v1.Subject":
		if o["kind"] != "ServiceAccount" {
			o["apiGroup"] = "rbac.authorization.k8s.io"
		}
	case "networking.v1.NetworkPolicySpec":
		if o["egress"] != nil {
			fill(o, tree{"policyTypes": []any{"Ingress", "Egress"}})
		}
	}
}

func pullPolicy(image string) string {
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(path.Base(name), ":")
	if tag == "latest" || !tagged && !pinned && image != "" {
		return "Always"
	}
	return "IfNotPresent"
}

func fillService(spec tree) {
	for _, port := range itemsOf(spec, "ports") {
		if port["targetPort"] == nil || port["targetPort"] == int64(0) {
			port["targetPort"] = port["port"]
		}
	}
	if spec["sessionAffinity"] == "ClientIP" {
		fill(ensure(ensure(spec, "sessionAffinityConfig"), "clientIP"), tree{"timeoutSeconds": int64(10800)})
	}
	if spec["type"] != "ExternalName" {
		fill(spec, tree{"internalTrafficPolicy": "Cluster"})
	}
	if hasNodePorts(spec) || spec["externalIPs"] != nil {
		fill(spec, tree{"externalTrafficPolicy": "Cluster"})
	}
	if spec["type"] == "LoadBalancer" {
		fill(spec, tree{"allocateLoadBalancerNodePorts": true})
	}
}

func hasNodePorts(spec tree) bool {
	return spec["type"] == "NodePort" || spec["type"] == "LoadBalancer"
}

// fillJob is not for the Job in a CronJob's template, which gets no defaults.
func fillJob(spec tree) {
	if spec["parallelism"] == nil {
		fill(spec, tree{"completions": int64(1), "parallelism": int64(1)})
	}
	if spec["backoffLimitPerIndex"] != nil {
		fill(spec, tree{"backoffLimit": int64(math.MaxInt32)})
	}
	if spec["podFailurePolicy"] != nil {
		fill(spec, tree{"podReplacementPolicy": "Failed"})
	}
	fill(spec, tree{
		"backoffLimit": int64(6), "completionMode": "NonIndexed", "suspend": false,
		"manualSelector": false, "podReplacementPolicy": "TerminatingOrFailed",
	})
}

// keepAssigned restores what the server chose for an object, and does not let
// an update drop.
func keepAssigned(resource string, object, before tree) {
	spec, was := at(object, "spec"), at(before, "spec")
	switch resource {
	case "services":
		if spec["type"] != "ExternalName" {
			keep(spec, was, "clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")
		}
		if spec["externalTrafficPolicy"] == "Local" {
			keep(spec, was, "healthCheckNodePort")
		}
		for _, port := range itemsOf(spec, "ports") {
			for _, earlier := range itemsOf(was, "ports") {
				if hasNodePorts(spec) && port["name"] == earlier["name"] {
					keep(port, earlier, "nodePort")
				}
			}
		}
	case "namespaces":
		copyFields(object, before, "spec")
	case "daemonsets.apps":
		keep(ensure(at(object, "metadata"), "annotations"), at(before, "metadata", "annotations"), "deprecated.daemonset.template.generation")
	case "statefulsets.apps":
		// Whether this is a default depends on the server's feature gates.
		rolling := at(spec, "updateStrategy", "rollingUpdate")
		if rolling != nil && at(was, "updateStrategy", "rollingUpdate")["maxUnavailable"] == int64(1) {
			fill(rolling, tree{"maxUnavailable": int64(1)})
		}
		for _, claim := range itemsOf(spec, "volumeClaimTemplates") {
			for _, earlier := range itemsOf(was, "volumeClaimTemplates") {
				copyFields(claim, earlier, "apiVersion", "kind")
			}
		}
	}
}
