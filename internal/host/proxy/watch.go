package proxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/internal/host/apicall"
)

// maxUpdated bounds the names that [Proxy.WasUpdated] remembers.
const maxUpdated = 10_000

// stream is one watch request. It is kept after the server has ended it, until the operator renews it.
type stream struct {
	apicall.Selection
	seen string
	// resumes means that the watch continues from a list, and so has no initial events. ended means that the server has closed it.
	resumes, ended bool
}

// IsBefore reports whether resourceVersion a is older than b. It is false unless both are numbers, which an extension server's
// need not be.
func IsBefore(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// Flow lets watches pass changes on. From then on, no list is served in the past.
func (p *Proxy) Flow() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.present = true
	if !p.flows() {
		close(p.flowing)
	}
}

// Hold passes no more changes on, until [Proxy.Flow].
func (p *Proxy) Hold() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.flows() {
		p.flowing = make(chan struct{})
	}
}

func (p *Proxy) flows() bool {
	select {
	case <-p.flowing:
		return true
	default:
		return false
	}
}

// Watched gives each selection that the operator watches, with the version up to which it has been told of it.
func (p *Proxy) Watched() map[apicall.Selection]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	watched := map[apicall.Selection]string{}
	for s := range p.streams {
		if seen, twice := watched[s.Selection]; !twice || IsBefore(s.seen, seen) {
			watched[s.Selection] = s.seen
		}
	}
	return watched
}

// WasUpdated reports whether the operator may have been told of an update or a delete of any object with this namespace/name.
func (p *Proxy) WasUpdated(object string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.updated[object] || len(p.updated) == maxUpdated
}

func (p *Proxy) isWatched(selection apicall.Selection) bool {
	for s := range p.streams {
		if s.Selection == selection {
			return true
		}
	}
	return false
}

// follow puts the proxy between a watch and its reader.
func (p *Proxy) follow(call apicall.Call, response *http.Response) {
	if response.StatusCode != http.StatusOK {
		return
	}
	s := &stream{Selection: call.Selection(), seen: call.Query.Get("resourceVersion")}
	s.resumes = s.seen != "" && s.seen != "0" && !call.Query.Has("sendInitialEvents")
	if !s.resumes {
		// The initial events have each object's own version, which may have been compacted long ago.
		s.seen = p.options.Began
	}
	p.mu.Lock()
	for other := range p.streams {
		if other.ended && other.Selection == s.Selection {
			delete(p.streams, other)
		}
	}
	p.streams[s] = true
	p.mu.Unlock()

	ctx, body := response.Request.Context(), response.Body
	reader, writer := io.Pipe()
	response.Body = reader
	go func() {
		defer body.Close()
		err := p.pass(ctx, s, body, writer)
		p.mu.Lock()
		if s.ended = true; ctx.Err() != nil {
			delete(p.streams, s) // The operator has lost interest.
		}
		p.mu.Unlock()
		writer.CloseWithError(err)
	}()
}

// pass sends each event on as it came, once it has been admitted.
func (p *Proxy) pass(ctx context.Context, s *stream, body io.Reader, to io.Writer) error {
	held := &heldBytes{to: to}
	err := wire.ReadWatch(io.TeeReader(body, held), func(kind watch.EventType, object wire.Object) error {
		var changed metav1.PartialObjectMetadata
		if kind != watch.Error {
			if err := object.Into(&changed); err != nil {
				return err
			}
		}
		if err := p.admit(ctx, s, kind, &changed); err != nil {
			return err
		}
		_, err := held.WriteTo(to)
		return err
	})
	if errors.Is(err, wire.ErrUnreadable) {
		// The operator may know an encoding that lull does not. Its next wake is then told of these changes again.
		_, err = io.Copy(to, io.MultiReader(held, body))
	}
	return err
}

// heldBytes buffers what has been read from a watch and not yet passed on.
type heldBytes struct {
	bytes.Buffer
	to io.Writer
}

func (h *heldBytes) Write(data []byte) (int, error) {
	// A reader of lines waits for the line end, which may come apart from its event.
	if h.Len() == 0 && string(data) == "\n" {
		return h.to.Write(data)
	}
	return h.Buffer.Write(data)
}

// admit blocks while changes are held, and then notes that the operator has seen an event. Until the first [Proxy.Flow], a watch
// with initial events is not held, since the operator cannot start without them.
func (p *Proxy) admit(ctx context.Context, s *stream, kind watch.EventType, changed metav1.Object) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.flows() && (p.present || s.resumes) {
		flowing := p.flowing
		p.mu.Unlock()
		select {
		case <-flowing:
		case <-ctx.Done():
		}
		p.mu.Lock()
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if IsBefore(s.seen, changed.GetResourceVersion()) {
		s.seen = changed.GetResourceVersion()
	}
	if kind == watch.Bookmark {
		return nil
	}
	if p.options.Matters(s.GroupResource()) {
		p.activity.LastChange = time.Now()
	}
	if kind != watch.Added && len(p.updated) < maxUpdated {
		p.updated[path.Join(changed.GetNamespace(), changed.GetName())] = true
	}
	return nil
}
