package rig

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/ceheader"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// HostileNames would alter a URL, a selector, a key or a terminal.
var HostileNames = []string{
	"a/b", "..", ".", "../../secrets", "a%2Fb", "a?watch=true", "a#b", "a,b", "a=b", "a,spec.nodeName!=a", "a b", function.AllKeys,
	"a\nb", "a\r\nb", "a\x00b", "\x1b[2Ja", "\x1b]0;a\a", "\u009b2J", "a\u202eb", strings.Repeat("a", 254),
}

// Hint is a reference event about an object.
func Hint(action function.Action, kind kube.Kind, namespace, name string) sources.Hint {
	return sources.Hint{ID: uuid.NewString(), Action: action, Object: kind.Ref(namespace, name)}
}

// Ping is a new request for a sweep.
func Ping() sources.Hint { return sources.Hint{ID: uuid.NewString(), Sweep: true} }

// Send delivers an event with no plan before it. Use it inside a hook, or
// where a plan cannot foresee the writes, and say why.
func (w *World) Send(hint sources.Hint) Outcome {
	w.Helper()
	return w.directed(hint, func() Outcome { return w.Start().Send(hint) })
}

// SendAtOnce delivers events at the same time, each to a process of its own.
func (w *World) SendAtOnce(hints ...sources.Hint) []Outcome {
	w.Helper()
	outcomes := make([]Outcome, len(hints))
	processes := make([]*Process, len(hints))
	for i := range hints {
		processes[i] = w.Start()
	}
	w.Race(len(hints), func(i int) { outcomes[i] = processes[i].Send(hints[i]) })
	return outcomes
}

// Process is one copy of the function, with the world's settings at its start.
type Process struct {
	Handler http.Handler
	// Set is nil if the settings are not valid.
	Set *engine.Set

	world *World
	tap   *tap
}

// Start makes a process that can take several events.
func (w *World) Start() *Process {
	w.Helper()
	return w.process(w.Mode, w.Clock, true)
}

func (w *World) process(access kube.Mode, clock *Clock, hooked bool) *Process {
	w.Helper()
	spec, _ := w.Function.Configure(w.Settings) // Load reports the error.
	w.adopt(spec)
	permissions := engine.Permissions(w.Function.Name, Namespace, spec, access)
	for _, permission := range permissions {
		w.track(permission.Kind)
	}
	p := &Process{world: w, tap: &tap{world: w, hooked: hooked}}
	config := rest.CopyConfig(w.Account(w, permissions))
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		p.tap.next = next
		return p.tap
	})
	cluster, err := kube.Connect(config, 16)
	require.NoError(w, err)
	log := slog.New(slog.DiscardHandler)
	if hooked {
		log = slog.New(slog.NewTextHandler(w.Output(), nil))
	}
	runtime := engine.Runtime{Cluster: cluster, Namespace: Namespace, Mode: w.Mode, Revision: w.Revision, Timeout: w.Timeout, Clock: clock, Log: log}
	p.Set, err = engine.Load(runtime, []*function.Function{w.Function}, w.Settings, false)
	p.Handler = receiver.New(receiver.Options{Log: log, NotReady: err, Handle: p.handle, Timeout: w.Timeout})
	return p
}

func (p *Process) handle(ctx context.Context, delivery receiver.Delivery) ([]engine.Result, error) {
	results, err := p.Set.Handle(ctx, delivery.Hint, delivery.DryRun)
	*ctx.Value(resultsKey{}).(*[]engine.Result) = results
	return results, err
}

// resultsKey carries out of a request what a 204 or 503 has no room for.
type resultsKey struct{}

// Send delivers an event. The outcome's calls are all of the process's so far.
func (p *Process) Send(hint sources.Hint) Outcome {
	p.world.sending.Add(1)
	defer p.world.sending.Add(-1)
	p.world.sent.Add(1)
	outcome := p.post(hint, "/")
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	p.world.changes = append(p.world.changes, outcome.Changes...)
	p.world.last, p.world.unsettled = &hint, !outcome.isClean()
	return outcome
}

func (p *Process) post(hint sources.Hint, target string) Outcome {
	event := hint.Event("rig")
	request := httptest.NewRequestWithContext(p.world.Context(), http.MethodPost, target, nil)
	require.NoError(p.world, cehttp.WriteRequest(request.Context(), binding.ToMessage(&event), request))
	ceheader.Encode(request.Header)
	outcome := p.Do(request)
	outcome.hint = hint
	return outcome
}

// Do sends any request.
func (p *Process) Do(request *http.Request) Outcome {
	var results []engine.Result
	if request.Body == nil {
		request.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	p.Handler.ServeHTTP(recorder, request.WithContext(context.WithValue(request.Context(), resultsKey{}, &results)))
	outcome := Outcome{Status: recorder.Code, Body: recorder.Body.String(), world: p.world, disturbed: p.tap.disturbed.Load()}
	outcome.BytesRead = int(p.tap.bytesRead.Load())
	for _, result := range results {
		outcome.Changes = append(outcome.Changes, result.Changes...)
		outcome.Notes = append(outcome.Notes, result.Notes...)
		outcome.Timers = append(outcome.Timers, result.Timers...)
		outcome.Problems = append(outcome.Problems, result.Problems...)
	}
	// Parallel writes end in any order. Those to one object keep theirs.
	slices.SortStableFunc(outcome.Changes, func(a, b kube.Change) int { return strings.Compare(a.Object.String(), b.Object.String()) })
	if recorder.Header().Get("Ce-Type") == report.EventType {
		var reply report.Report
		require.NoError(p.world, json.Unmarshal(recorder.Body.Bytes(), &reply))
		require.NotEmpty(p.world, reply.Changes)
	}
	p.tap.mu.Lock()
	defer p.tap.mu.Unlock()
	for _, call := range p.tap.calls {
		if IsRecord(call) || call.isProblemEvent() {
			outcome.EngineCalls = append(outcome.EngineCalls, call)
		} else {
			outcome.Calls = append(outcome.Calls, call)
		}
	}
	return outcome
}
