package replica

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/host/bridge"
)

// crd is as much of a CustomResourceDefinition as the copy needs.
type crd struct {
	Spec struct {
		Scope string `json:"scope"`
		Names struct {
			Kind string `json:"kind"`
		} `json:"names"`
		Versions   []crdVersion `json:"versions"`
		Conversion struct {
			Strategy string `json:"strategy"`
		} `json:"conversion"`
	} `json:"spec"`
}

type crdVersion struct {
	Name    string `json:"name"`
	Served  bool   `json:"served"`
	Storage bool   `json:"storage"`
}

func (c *crd) serves(version string) bool {
	return slices.ContainsFunc(c.Spec.Versions, func(v crdVersion) bool { return v.Served && v.Name == version })
}

func (c *crd) convertsByWebhook() bool { return c.Spec.Conversion.Strategy == "Webhook" }

func (c *crd) storageVersion() string {
	return c.Spec.Versions[slices.IndexFunc(c.Spec.Versions, func(v crdVersion) bool { return v.Storage })].Name
}

// nearest gives version if the CRD serves it. Otherwise it gives a version that is served, and prefers the storage version.
func (c *crd) nearest(version string) (served string) {
	for _, v := range c.Spec.Versions {
		if v.Served && served != version && (served == "" || v.Storage || v.Name == version) {
			served = v.Name
		}
	}
	return served
}

// conversion is the version that the copy stores in place of the CRD's own.
type conversion struct{ kept, declared string }

// storeInAskedVersion has the copy store a kind in the version that was asked for first, since it
// can call no conversion webhook. The cluster converts the objects as they are copied.
func (r *Replica) storeInAskedVersion(res *resource, defined *crd) error {
	name := res.GroupResource().String()
	r.mu.Lock()
	earlier, decided := r.converted[name]
	if !decided {
		r.converted[name] = conversion{kept: res.Version, declared: defined.storageVersion()}
	}
	r.mu.Unlock()
	switch {
	case decided:
		return fmt.Errorf("going between %s and %s takes a conversion webhook, which a plan does not run", earlier.kept, res.Version)
	case res.originVersion != "" && res.originVersion != res.Version:
		return fmt.Errorf("going between %s and %s takes a conversion webhook, which a plan does not run", res.originVersion, res.Version)
	case defined.storageVersion() == res.Version:
		return nil
	}
	whole := &unstructured.Unstructured{}
	if err := r.local.get(r.ctx, crds.path("", name), nil, &whole.Object); err != nil {
		return err
	}
	setStorageVersion(whole, res.Version)
	data, err := json.Marshal(whole.Object)
	if err != nil {
		return err
	}
	return r.store.replace(r.ctx, item{key: keyOf(crds, "", name), value: data})
}

// asDeclared undoes the copy's own changes to an object, so that no plan shows them: muted webhooks, and a CRD's storage version.
func (r *Replica) asDeclared(object *unstructured.Unstructured) {
	bridge.Unmute(object)
	if object == nil || object.GetKind() != crds.kind {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if c, converted := r.converted[object.GetName()]; converted && c.kept != c.declared {
		setStorageVersion(object, c.declared)
	}
}

func setStorageVersion(crd *unstructured.Unstructured, storage string) {
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions") // The server has checked it.
	for _, version := range versions {
		fields := version.(map[string]any)
		fields["storage"] = fields["name"] == storage
	}
	_ = unstructured.SetNestedSlice(crd.Object, versions, "spec", "versions")
	_ = unstructured.SetNestedStringSlice(crd.Object, []string{storage}, "status", "storedVersions")
}

// noteWritten makes the copy the authority on a group once one of its CRDs is written.
func (r *Replica) noteWritten(res *resource, name string) {
	if res.GroupResource() != crds.GroupResource() {
		return
	}
	_, group, _ := strings.Cut(name, ".")
	r.mu.Lock()
	defer r.mu.Unlock()
	r.redefined.Insert(group)
}
