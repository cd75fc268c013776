package relay

import (
	"context"
	"encoding/json"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/internal/stored/declaration"
)

// advertiser keeps one more EndpointSlice for each Service, which names the relay's pod.
// kube-proxy and an API server that picks endpoints itself both take all of a Service's
// slices together, so none of the user's objects is changed.
type advertiser struct {
	*Relay
	ip string
	// claimed are the Services whose slice this pod has written, by server name.
	claimed map[string]route
	// failed has the last error of each, so that it is logged once.
	failed map[string]string
}

// advertise returns once ctx has ended and no Service leads to this pod, or that has taken too long.
func (r *Relay) advertise(ctx context.Context, ip string) {
	a := &advertiser{Relay: r, ip: ip, claimed: map[string]route{}, failed: map[string]string{}}
	for ctx.Err() == nil {
		wait := r.times.check
		if !a.reconcile(ctx) {
			wait /= 10
		}
		select {
		case <-ctx.Done():
		case <-r.changed:
		case <-time.After(wait):
		}
	}
	if len(a.claimed) == 0 {
		return
	}
	var leaving sync.WaitGroup
	for _, to := range a.claimed {
		leaving.Go(func() { a.handOver(context.WithoutCancel(ctx), to) })
	}
	leaving.Wait()
	time.Sleep(r.times.settle)
}

// handOver offers a slice to any other pod. If none takes it, it goes, so that no call is sent to an address that is dead.
func (a *advertiser) handOver(ctx context.Context, to route) {
	ctx, cancel := context.WithTimeout(ctx, a.times.handover+time.Second)
	defer cancel()
	// A write that fails is made again, and its precondition spares a slice that another pod has just taken.
	for until := time.Now().Add(a.times.handover); ctx.Err() == nil; time.Sleep(2 * a.times.retry) {
		slice, err := a.read(ctx, to)
		switch {
		case err != nil && !apierrors.IsForbidden(err):
		case declaration.RelayOf(slice) != a.ip:
			return
		case time.Now().After(until):
			options, _ := json.Marshal(metav1.NewRVDeletionPrecondition(slice.ResourceVersion))
			a.slice(a.api.Delete(), to).Body(options).Do(ctx)
		case !isOffered(slice):
			slice.Endpoints[0].Conditions.Terminating = new(true)
			offered, _ := json.Marshal(slice)
			a.slice(a.api.Patch(types.MergePatchType), to).Param("fieldManager", ownership.FieldManager).Body(offered).Do(ctx)
		}
	}
}

// isOffered reports whether a slice's pod is ending and wants another to take over. That pod stays ready, so calls still reach it.
// The slice must have an endpoint.
func isOffered(slice *discoveryv1.EndpointSlice) bool {
	return ptr.Deref(slice.Endpoints[0].Conditions.Terminating, false)
}

// reconcile claims or withdraws the slice of each Service, and reports whether all are as they should be.
func (a *advertiser) reconcile(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, a.times.check)
	defer cancel()
	routes := map[string]route{}
	for name, former := range a.claimed {
		former.Runs = false
		routes[name] = former
	}
	for _, to := range a.allRoutes() {
		routes[to.serverName()] = to
	}
	failed := map[string]string{}
	for name, to := range routes {
		step := a.withdraw
		if to.Runs {
			step = a.claim
		}
		if err := step(ctx, to); err != nil {
			if failed[name] = err.Error(); failed[name] != a.failed[name] {
				a.Log.ErrorContext(ctx, "cannot lead a webhook's Service to the relay", "function", to.Function, "service", name, "error", err)
			}
		}
	}
	a.failed = failed
	return len(failed) == 0
}

// withdraw deletes a Service's slice. Forbidden is no error, since the Role that allowed this owns the slice and takes it along.
// `lull doctor` names a slice that has stayed.
func (a *advertiser) withdraw(ctx context.Context, to route) error {
	slice, err := a.read(ctx, to)
	if slice != nil {
		err = a.slice(a.api.Delete(), to).Do(ctx).Error()
	}
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return err
	}
	delete(a.claimed, to.serverName())
	return nil
}

// claim points a Service's slice at this pod. The newer of two pods wins: each takes a slice once, and after that only from a pod
// that is ending or has gone.
func (a *advertiser) claim(ctx context.Context, to route) error {
	slice, err := a.read(ctx, to)
	if err != nil {
		return err
	}
	wanted := a.wanted(to)
	_, hadIt := a.claimed[to.serverName()]
	switch holder := declaration.RelayOf(slice); {
	case holder == a.ip && !isOffered(slice) && equality.Semantic.DeepEqual(slice.Ports, wanted.Ports):
		a.claimed[to.serverName()] = to
		return nil
	case holder != a.ip && holder != "" && hadIt && !isOffered(slice) && a.answers(ctx, holder):
		return nil
	}
	var owner metav1.PartialObjectMetadata
	body, err := a.api.Get().AbsPath("/apis", rbacv1.SchemeGroupVersion.String()).Namespace(to.Namespace).Resource("roles").Name(to.SourceRole).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &owner)
	}
	if err != nil {
		return err
	}
	wanted.OwnerReferences = []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID}}
	body, _ = json.Marshal(wanted) // Plain fields always encode.
	err = a.slice(a.api.Patch(types.ApplyPatchType), to).Param("fieldManager", ownership.FieldManager).Param("force", "true").Body(body).Do(ctx).Error()
	if err == nil {
		a.claimed[to.serverName()] = to
		a.Log.InfoContext(ctx, "relaying webhooks", "function", to.Function, "service", to.serverName())
	}
	return err
}

func (a *advertiser) answers(ctx context.Context, ip string) bool {
	conn, err := a.Dial(ctx, "tcp", net.JoinHostPort(ip, strconv.Itoa(declaration.RelayPort)))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func (a *advertiser) wanted(to route) *discoveryv1.EndpointSlice {
	family := discoveryv1.AddressTypeIPv4
	if strings.Contains(a.ip, ":") {
		family = discoveryv1.AddressTypeIPv6
	}
	return &discoveryv1.EndpointSlice{
		TypeMeta: metav1.TypeMeta{APIVersion: declaration.EndpointSlices.APIVersion(), Kind: declaration.EndpointSlices.Name},
		ObjectMeta: metav1.ObjectMeta{Namespace: to.Namespace, Name: to.SliceName(), Labels: map[string]string{
			discoveryv1.LabelServiceName: to.Service, discoveryv1.LabelManagedBy: "lull.dev", ownership.PartOfLabel: ownership.PartOf,
			declaration.RelayedForLabel: to.Function,
		}},
		AddressType: family,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{a.ip}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
		Ports:       []discoveryv1.EndpointPort{{Name: &to.PortName, Protocol: new(corev1.ProtocolTCP), Port: new(int32(declaration.RelayPort))}},
	}
}

func (a *advertiser) slice(request *rest.Request, to route) *rest.Request {
	return request.AbsPath("/apis", declaration.EndpointSlices.APIVersion()).Namespace(to.Namespace).Resource(declaration.EndpointSlices.Plural).Name(to.SliceName())
}

// read gives a Service's slice, or nil if there is none.
func (a *advertiser) read(ctx context.Context, to route) (slice *discoveryv1.EndpointSlice, _ error) {
	result := a.slice(a.api.Get(), to).Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	err := json.Unmarshal(body, &slice)
	return slice, err
}
