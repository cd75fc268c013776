// Package replica is a copy of a cluster on this machine: a real API server that is
// filled as its client asks, behind a proxy that notes what the client writes.
// It only ever gets and lists the cluster.
package replica

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/host/controlplane"
)

const egressSocket = "egress"

// The copy calls nothing but that socket of ours, whatever a CRD or a webhook's configuration says.
const noEgress = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- {name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: ` + egressSocket + `}}}}
- {name: controlplane, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: ` + egressSocket + `}}}}
`

var serverFlags = []string{
	// A cache would hold every object once more, and lag behind what is put into etcd.
	"--watch-cache=false",
	// These would judge by policies and usage that the copy lacks.
	"--disable-admission-plugins=ValidatingAdmissionPolicy,ResourceQuota,PodSecurity",
	"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
	// Nothing here would remove its finalizers, so an object that is deleted with orphan or foreground goes at once.
	"--enable-garbage-collector=false",
	"--egress-selector-config-file=egress.yaml",
}

// lowMemoryEnv keeps etcd from holding every object again in its log. As flags, these would stop an etcd that lacks one.
var lowMemoryEnv = []string{"GOGC=50", "ETCD_SNAPSHOT_COUNT=8", "ETCD_SNAPSHOT_CATCHUP_ENTRIES=8"}

// Replica is a running copy.
type Replica struct {
	// ctx bounds the copying, which other requests may be waiting for too.
	ctx           context.Context
	cancel        context.CancelFunc
	plane         *controlplane.ControlPlane
	origin, local *server
	store         *store
	token         string
	// builtIn are the groups that the copy serves with no CRD.
	builtIn sets.Set[string]

	resources once[schema.GroupVersionResource, *resource]
	lists     once[listKey, struct{}]
	kinds     once[schema.GroupVersionKind, *resource]
	groups    once[string, struct{}]
	journal   journal
	activity  *activity
	// applying keeps the client from writing while objects are applied.
	applying sync.RWMutex
	webhooks bool

	mu sync.Mutex
	// redefined are the groups in which a CRD has been written, so that the cluster's discovery is out of date.
	redefined sets.Set[string]
	// converted has the version in which the copy keeps each kind that needs a conversion webhook.
	converted map[string]conversion
	unseen    []string
}

// Options adjust a copy.
type Options struct {
	Progress io.Writer
	// Webhooks allows [Replica.CallWebhooks]. Without it, not even a configuration that the client writes is acted on.
	Webhooks bool
}

// Start starts an empty copy of a cluster. Call Stop when done.
func Start(ctx context.Context, cluster *rest.Config, options Options) (_ *Replica, err error) {
	r := &Replica{token: rand.Text(), builtIn: sets.New(""), redefined: sets.New[string](), converted: map[string]conversion{}, webhooks: options.Webhooks}
	flags := serverFlags
	if !r.webhooks {
		flags = append(slices.Clone(flags), "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook")
	}
	r.activity = newActivity()
	r.origin, err = connect(readOnly(cluster))
	if err != nil {
		return nil, err
	}
	r.plane, err = controlplane.Start(ctx, controlplane.Options{
		Progress: options.Progress, Flags: flags, Env: lowMemoryEnv, Files: map[string][]byte{"egress.yaml": []byte(noEgress)},
		EtcdFlags: []string{fmt.Sprint("--max-txn-ops=", pageSize), fmt.Sprint("--max-request-bytes=", 4*batchBytes), "--quota-backend-bytes=8589934592"},
	})
	if err != nil {
		return nil, err
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.store = newStore(r.plane.EtcdSocket())
	var groups metav1.APIGroupList
	r.local, err = connect(r.plane.Config)
	if err == nil {
		err = r.local.get(ctx, "/apis", nil, &groups)
	}
	if err != nil {
		r.Stop()
		return nil, err
	}
	for _, group := range groups.Groups {
		r.builtIn.Insert(group.Name)
	}
	return r, nil
}

// Stop ends the copy, and removes all that it held.
func (r *Replica) Stop() {
	r.cancel()
	r.plane.Stop()
}

// Config gives the credentials of the proxy at an address. They are good for nothing else.
func (r *Replica) Config(address string) *rest.Config {
	return &rest.Config{Host: "https://" + address, BearerToken: r.token, TLSClientConfig: rest.TLSClientConfig{CAData: r.plane.Certificate}}
}

// KeyPair is the proxy's certificate and key, in PEM. They go with the copy.
func (r *Replica) KeyPair() (certificate, key []byte) { return r.plane.Certificate, r.plane.Key }

// Listen serves the proxy on loopback, until the copy stops.
func (r *Replica) Listen() (*rest.Config, error) {
	listener, err := new(net.ListenConfig).Listen(r.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return r.Config(listener.Addr().String()), r.Serve(listener)
}

// Unseen says what the copy could not give its client, or would not do for it.
func (r *Replica) Unseen() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.unseen, r.journal.refusals())
}

func (r *Replica) noteUnseen(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() == nil && !slices.Contains(r.unseen, text) {
		r.unseen = append(r.unseen, text)
	}
}

// once does the work for each key one time, however many ask for it.
type once[K comparable, V any] struct{ results sync.Map }

func (o *once[K, V]) do(key K, work func() (V, error)) (V, error) {
	result, _ := o.results.LoadOrStore(key, sync.OnceValues(work))
	return result.(func() (V, error))()
}

func (o *once[K, V]) has(key K) bool {
	_, known := o.results.Load(key)
	return known
}
