package proxy

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/internal/host/apicall"
	"lull.dev/lull/shared/kube"
)

// maxWrites bounds those that wait for [Proxy.TakeWrites].
const maxWrites = 20_000

// Write is a change that the operator made. It holds no value.
type Write struct {
	Verb kube.Verb
	schema.GroupVersionResource
	// Name is empty if a whole collection was deleted.
	Namespace, Name, Subresource string
}

// Election is what the proxy has seen of the operator's leader election.
type Election struct {
	// Namespace and Name are the Lease's, and Holder is what the operator calls itself there.
	Namespace, Name, Holder string
	// Asked is when it last read a Lease, and Won when it first wrote one as the leader.
	Asked, Won time.Time
}

func (e *Election) noteCall(call apicall.Call) {
	if call.Method == http.MethodGet && call.Name != "" && e.Won.IsZero() {
		e.Namespace, e.Name, e.Asked = call.Namespace, call.Name, time.Now()
	}
}

// TakeWrites gives the writes since the last call.
func (p *Proxy) TakeWrites() []Write {
	p.mu.Lock()
	defer p.mu.Unlock()
	writes := p.writes
	p.writes = nil
	return writes
}

func (p *Proxy) noteWrite(call apicall.Call, response *http.Response) error {
	isReview := strings.HasSuffix(call.Resource, "reviews") || call.Subresource == "token"
	if response.StatusCode/100 != 2 || call.Query.Has("dryRun") || call.IsEvent() || isReview {
		return nil
	}
	write := Write{kube.Delete, call.GroupVersionResource, call.Namespace, call.Name, call.Subresource}
	var answer wire.Object
	if call.Method != http.MethodDelete {
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if err != nil {
			return err
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		// An answer that cannot be read counts as a change, under the name in the URL.
		var written metav1.PartialObjectMetadata
		answer, _ = wire.Unwrap(body)
		_ = answer.Into(&written)
		// A write that changes nothing keeps its old resourceVersion. Many operators make such writes at each wake.
		if IsBefore(written.ResourceVersion, p.options.Began) {
			return nil
		}
		write.Verb, write.Name = kube.Patch, cmp.Or(call.Name, written.Name)
		if response.StatusCode == http.StatusCreated {
			write.Verb = kube.Create
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if call.IsElection() && p.activity.Election.noteWrite(answer) {
		return nil
	}
	if len(p.writes) < maxWrites {
		p.writes = append(p.writes, write)
	}
	return nil
}

// noteWrite reports whether a written Lease elects a leader. Only leader election sets leaseTransitions.
func (e *Election) noteWrite(answer wire.Object) bool {
	var lease coordinationv1.Lease
	if answer.Into(&lease) != nil || lease.Spec.LeaseTransitions == nil || lease.Spec.HolderIdentity == nil {
		return false
	}
	if e.Won.IsZero() && *lease.Spec.HolderIdentity != "" {
		e.Namespace, e.Name, e.Holder, e.Won = lease.Namespace, lease.Name, *lease.Spec.HolderIdentity, time.Now()
	}
	return true
}
