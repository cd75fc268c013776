package quiet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/wire"
)

var (
	errStalled   = errors.New("the server has gone silent")
	errCutShort  = errors.New("the watch ended as soon as it began")
	errRewound   = errors.New("the server has gone back in time")
	errRegrouped = errors.New("the stream's members have changed")
)

// graceRefusals is how many refusals of a watch that has worked are put down to
// a server that is starting, and has yet to load its roles and CRDs.
const graceRefusals = 5

// trouble is what an error means for a stream.
type trouble struct {
	message string
	level   slog.Level
	// relist means that the watch cannot resume.
	relist bool
	// refusal means that the server will not show the selection. That is an
	// answer, so it holds up neither the start, the pings nor the health check.
	refusal bool
}

func diagnose(err error) trouble {
	switch {
	case apierrors.IsNotFound(err):
		return trouble{message: "the kind is not installed, and will be watched once it is", level: slog.LevelWarn, refusal: true, relist: true}
	case apierrors.IsForbidden(err):
		return trouble{message: "the kind is forbidden, and will be watched once list and watch are granted", level: slog.LevelWarn, refusal: true}
	case apierrors.IsBadRequest(err), apierrors.IsMethodNotSupported(err), apierrors.IsNotAcceptable(err):
		return trouble{message: "the server rejects the watch, so check its kind and selectors", level: slog.LevelError, refusal: true}
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err), apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
		return trouble{message: "the watch has expired, and starts afresh", level: slog.LevelInfo, relist: true}
	case errors.Is(err, errRewound):
		return trouble{message: "the store seems to be restored from a backup, so the watch starts afresh", level: slog.LevelWarn, relist: true}
	case errors.Is(err, wire.ErrUnreadable):
		return trouble{message: "the watch cannot be read, and starts afresh", level: slog.LevelWarn, relist: true}
	case errors.Is(err, errStalled):
		return trouble{message: "the watch has stalled, and is restarted", level: slog.LevelWarn}
	}
	return trouble{message: "the watch failed, and will be tried again", level: slog.LevelWarn}
}

// recoverFrom prepares a stream's next attempt, and says how long to wait for it.
func (s *stream) recoverFrom(ctx context.Context, err error) time.Duration {
	cause := diagnose(err)
	s.failures[cause]++
	if s.failures[cause] == 1 {
		s.log.Log(ctx, cause.level, cause.message, "error", err)
	}
	if cause.relist {
		s.version = ""
	}
	if cause.refusal {
		s.hear()
		s.markStarted()
	}
	absent := cause.refusal && (!s.established || s.failures[cause] > graceRefusals)
	if absent {
		s.answer(false)
	}
	for _, m := range s.active {
		if absent {
			m.pinger.settle(m, false)
		} else {
			m.pinger.unsettle(m)
		}
	}
	return s.limits.reconnect.after(s.failures[cause])
}

func (s *stream) working() {
	if len(s.failures) > 0 {
		s.log.Info("the watch is working")
		clear(s.failures)
	}
}

func (s *stream) healthy() error {
	if heard := s.heard.Load(); heard != nil && time.Since(*heard) >= s.limits.stall {
		return fmt.Errorf("the watch of %s has heard nothing from the API server for %s", s.selection, time.Since(*heard).Round(time.Second))
	}
	return nil
}
