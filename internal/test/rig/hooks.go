package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Next sends a call on to the API server.
type Next func() (*http.Response, error)

// Interceptor stands between the function and the API server.
type Interceptor func(request *http.Request, call Call, next Next) (*http.Response, error)

type hook struct {
	pattern   Call
	intercept Interceptor
	once      bool
}

// matches keeps hooks off lull's own calls, unless the pattern asks for them. A Before or After must name a
// resource to catch a call for the record, and any hook must name the declaration to catch a call for that.
func (h *hook) matches(call Call) bool {
	if (h.once && IsRecord(call) && h.pattern.Resource == "") || (call.isDeclaration() && h.pattern.Name == "") {
		return false
	}
	return h.pattern.matches(call)
}

// Intercept handles matching calls until [World.Heal]. Plans are not intercepted.
func (w *World) Intercept(pattern Call, intercept Interceptor) {
	w.addHook(&hook{pattern: pattern, intercept: intercept})
}

// Refuse answers matching calls with an API error until [World.Heal].
func (w *World) Refuse(pattern Call, code int) {
	w.Intercept(pattern, func(_ *http.Request, call Call, _ Next) (*http.Response, error) {
		return Refusal(call, code), nil
	})
}

// Before runs action once, just before the next matching call is sent.
func (w *World) Before(pattern Call, action func()) {
	w.addHook(&hook{pattern: pattern, once: true, intercept: func(_ *http.Request, _ Call, next Next) (*http.Response, error) {
		action()
		return next()
	}})
}

// After runs action once, when the server has answered the next matching call
// and the function has not yet seen the answer.
func (w *World) After(pattern Call, action func()) {
	w.addHook(&hook{pattern: pattern, once: true, intercept: func(_ *http.Request, _ Call, next Next) (*http.Response, error) {
		defer action()
		return next()
	}})
}

// Heal removes every hook. It fails the test if a Before or After never ran,
// since the race that it stages has then not been tested.
func (w *World) Heal() {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, hook := range w.hooks {
		if hook.once {
			w.Errorf("the scenario staged something before or after %q, and the function made no such call", hook.pattern)
		}
	}
	w.hooks = nil
}

func (w *World) addHook(h *hook) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hooks = append(w.hooks, h)
}

func (w *World) takeHook(call Call) *hook {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, hook := range w.hooks {
		if hook.matches(call) {
			if hook.once {
				w.hooks = slices.Delete(w.hooks, i, i+1)
			}
			return hook
		}
	}
	return nil
}

// Refusal is the API server's answer to a call that fails with code.
func Refusal(call Call, code int) *http.Response {
	resource := schema.GroupResource{Resource: call.Resource}
	status := apierrors.NewGenericServerResponse(code, call.Verb, resource, call.Name, "refused by the test", 0, false).Status()
	if code == http.StatusConflict {
		status.Reason = metav1.StatusReasonConflict
	}
	return failure(status)
}

// Denial is the API server's answer to a write that an admission webhook denies.
func Denial(cause string) *http.Response {
	return failure(metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusBadRequest,
		Message: `admission webhook "policy.example.com" denied the request: ` + cause,
	})
}

func failure(status metav1.Status) *http.Response {
	status.APIVersion, status.Kind = "v1", "Status"
	body, _ := json.Marshal(status) // Plain fields always encode.
	return &http.Response{
		StatusCode: int(status.Code),
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(bytes.NewReader(body)),
	}
}

// tap records one delivery's calls, and passes them through the world's hooks.
type tap struct {
	world  *World
	next   http.RoundTripper
	hooked bool
	// through, if set, replaces the hooks.
	through Interceptor

	disturbed atomic.Bool
	bytesRead atomic.Int64
	mu        sync.Mutex
	calls     []Call
}

func (t *tap) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	call, err := callOf(request)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	t.calls = append(t.calls, call)
	t.mu.Unlock()
	response, err := t.send(request, call)
	if err == nil && !IsRecord(call) {
		response.Body = countedBody{response.Body, &t.bytesRead}
	}
	return response, err
}

func (t *tap) send(request *http.Request, call Call) (*http.Response, error) {
	if t.through != nil {
		detached := request.WithContext(context.WithoutCancel(request.Context()))
		return t.through(request, call, func() (*http.Response, error) { return t.forward(detached, call) })
	}
	if t.hooked {
		if hook := t.world.takeHook(call); hook != nil {
			t.disturbed.Store(true)
			return hook.intercept(request, call, func() (*http.Response, error) { return t.forward(request, call) })
		}
	}
	return t.forward(request, call)
}

func (t *tap) forward(request *http.Request, call Call) (*http.Response, error) {
	if err := t.world.generated.assignIn(request, call); err != nil {
		return nil, err
	}
	return t.next.RoundTrip(request)
}

type countedBody struct {
	io.ReadCloser
	total *atomic.Int64
}

func (b countedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.total.Add(int64(n))
	return n, err
}
