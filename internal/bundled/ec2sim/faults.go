package ec2sim

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// Error is a failure as EC2 reports it.
type Error struct {
	Status        int
	Code, Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

func refuse(code, format string, args ...any) error {
	return &Error{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// The failures that any call can meet.
var (
	ErrUnauthorized error = &Error{http.StatusForbidden, "UnauthorizedOperation", "no policy allows this call"}
	ErrThrottled    error = &Error{http.StatusServiceUnavailable, "RequestLimitExceeded", "too many calls"}
	ErrInternal     error = &Error{http.StatusInternalServerError, "InternalError", "a fault in the server"}
	// ErrNoReply closes the connection.
	ErrNoReply = errors.New("no reply")
)

// Interceptor stands before the server. next makes the call take effect, and
// returns its failure if any. Return that for the usual reply, an [*Error] to
// send it instead, or [ErrNoReply]. It may use the Server's methods.
type Interceptor func(ctx context.Context, call Call, next func() error) error

// Fail answers with err, and the call has no effect.
func Fail(err error) Interceptor {
	return func(context.Context, Call, func() error) error { return err }
}

// Hang answers nothing until the caller gives up, and the call has no effect.
func Hang(ctx context.Context, _ Call, _ func() error) error {
	<-ctx.Done()
	return ErrNoReply
}

// LoseReply lets the call take effect, and closes the connection.
func LoseReply(_ context.Context, _ Call, next func() error) error {
	_ = next() // The caller is never to know.
	return ErrNoReply
}

// Intercept handles the calls of one action, or of all if action is empty,
// until remove is called. Interceptors nest, with the earliest outermost.
func (s *Server) Intercept(action string, intercept Interceptor) (remove func()) {
	entry := new(Interceptor(func(ctx context.Context, call Call, next func() error) error {
		if action != "" && action != call.Action {
			return next()
		}
		return intercept(ctx, call, next)
	}))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interceptors = append(s.interceptors, entry)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.interceptors = slices.DeleteFunc(s.interceptors, func(other *Interceptor) bool { return other == entry })
	}
}

// Heal removes every interceptor.
func (s *Server) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interceptors = nil
}

func (s *Server) intercepted(ctx context.Context, call Call, perform func() error) error {
	s.mu.Lock()
	s.calls = append(s.calls, call)
	for _, intercept := range slices.Backward(s.interceptors) {
		next := perform
		perform = func() error { return (*intercept)(ctx, call, next) }
	}
	s.mu.Unlock()
	return perform()
}
