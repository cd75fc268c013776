package knative

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// The ports of Serving's sidecar that its activator and autoscaler call.
const (
	SidecarPort        = 8012
	SidecarTLSPort     = 8112
	SidecarMetricsPort = 9090
)

// IsSidecarPort reports whether Serving's sidecar may listen on a port of the pod.
func IsSidecarPort(port int32) bool {
	return slices.Contains([]int32{8008, SidecarPort, 8013, 8022, SidecarTLSPort, SidecarMetricsPort, 9091}, port)
}

// Flag is a feature of Serving that is off by default, and the field that needs it.
type Flag struct{ Key, Field string }

// Admission is what Serving's webhook would say of a pod.
type Admission struct {
	Flags []Flag
	// Refused names what no flag allows. It holds no value of a variable or an argument.
	Refused []string
}

// Admit goes by the fields that Serving allows, so one that Kubernetes adds is refused.
func Admit(pod corev1.PodSpec) Admission {
	var a Admission
	a.fields("", pod, "containers volumes serviceAccountName imagePullSecrets enableServiceLinks automountServiceAccountToken", map[string]string{
		"nodeSelector": "nodeselector", "tolerations": "tolerations", "affinity": "affinity", "priorityClassName": "priorityclassname",
		"initContainers": "init-containers", "securityContext": "securitycontext", "topologySpreadConstraints": "topologyspreadconstraints",
		"runtimeClassName": "runtimeclassname", "schedulerName": "schedulername", "hostAliases": "hostaliases",
		"dnsPolicy": "dnspolicy", "dnsConfig": "dnsconfig", "hostPID": "hostpid", "hostIPC": "hostipc",
		"shareProcessNamespace": "shareprocessnamespace",
	})
	a.fields("securityContext.", pod.SecurityContext, "runAsUser runAsGroup runAsNonRoot fsGroup supplementalGroups seccompProfile", nil)
	// Serving mounts these read-only, and says nothing.
	frozen := map[string]bool{}
	for _, volume := range pod.Volumes {
		a.volume(volume)
		frozen[volume.Name] = volume.HostPath != nil || volume.Ephemeral != nil || (volume.CSI != nil && !ptr.Deref(volume.CSI.ReadOnly, false))
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		a.container(container, frozen)
	}
	return a
}

const podFlag = "kubernetes.podspec-"

// fields sorts those that are set in a struct, or behind a pointer to one.
func (a *Admission) fields(prefix string, of any, allowed string, flagged map[string]string) {
	value := reflect.Indirect(reflect.ValueOf(of))
	if !value.IsValid() {
		return
	}
	for field, content := range value.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		isEmpty := content.IsZero() || ((content.Kind() == reflect.Slice || content.Kind() == reflect.Map) && content.Len() == 0)
		switch {
		case isEmpty, slices.Contains(strings.Fields(allowed), name):
		case flagged[name] != "":
			a.Flags = append(a.Flags, Flag{podFlag + flagged[name], prefix + name})
		default:
			a.Refused = append(a.Refused, prefix+name)
		}
	}
}

func (a *Admission) volume(volume corev1.Volume) {
	prefix := fmt.Sprintf("volumes[%q].", volume.Name)
	a.fields(prefix, volume.VolumeSource, "secret configMap projected emptyDir", map[string]string{
		"persistentVolumeClaim": "persistent-volume-claim", "hostPath": "volumes-hostpath", "csi": "volumes-csi",
		"ephemeral": "volumes-ephemeral", "image": "volumes-image",
	})
	if claim := volume.PersistentVolumeClaim; claim != nil && !claim.ReadOnly {
		a.Flags = append(a.Flags, Flag{podFlag + "persistent-volume-write", prefix + "persistentVolumeClaim"})
	}
	if volume.Projected != nil {
		for _, source := range volume.Projected.Sources {
			a.fields(prefix+"projected.", source, "secret configMap serviceAccountToken downwardAPI", nil)
		}
	}
}

func (a *Admission) container(c corev1.Container, frozen map[string]bool) {
	prefix := fmt.Sprintf("containers[%q].", c.Name)
	a.fields(prefix, c, "name image imagePullPolicy command args workingDir ports env envFrom resources securityContext volumeMounts "+
		"readinessProbe livenessProbe terminationMessagePath terminationMessagePolicy", nil)
	a.fields(prefix+"resources.", c.Resources, "requests limits", nil)
	if c.Name == "queue-proxy" {
		a.Refused = append(a.Refused, prefix+"name")
	}
	if security := c.SecurityContext; security != nil {
		allowed := "runAsUser runAsGroup runAsNonRoot readOnlyRootFilesystem allowPrivilegeEscalation capabilities seccompProfile"
		if security.Privileged != nil && !*security.Privileged {
			allowed += " privileged"
		}
		a.fields(prefix+"securityContext.", security, allowed, nil)
		if security.Capabilities != nil && len(security.Capabilities.Add) > 0 {
			a.Flags = append(a.Flags, Flag{"kubernetes.containerspec-addcapabilities", prefix + "securityContext.capabilities.add"})
		}
	}
	for _, variable := range c.Env {
		at := fmt.Sprintf("%senv[%q]", prefix, variable.Name)
		a.fields(at+".valueFrom.", variable.ValueFrom, "configMapKeyRef secretKeyRef", map[string]string{"fieldRef": "fieldref", "resourceFieldRef": "fieldref"})
		if slices.Contains([]string{"K_SERVICE", "K_CONFIGURATION", "K_REVISION"}, variable.Name) {
			a.Refused = append(a.Refused, at)
		}
	}
	for _, mount := range c.VolumeMounts {
		at := fmt.Sprintf("%svolumeMounts[%q]", prefix, mount.MountPath)
		a.fields(at+".", mount, "name mountPath readOnly subPath", map[string]string{"mountPropagation": "volumes-mount-propagation"})
		if slices.Contains([]string{"/", "/dev", "/dev/log"}, path.Clean(mount.MountPath)) {
			a.Refused = append(a.Refused, at)
		}
		if frozen[mount.Name] && !mount.ReadOnly {
			a.Refused = append(a.Refused, at+", which would be read-only")
		}
	}
}
