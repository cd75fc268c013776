package quiet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// backoff doubles a delay from first up to most.
type backoff struct{ first, most time.Duration }

func (b backoff) after(failures int) time.Duration {
	return wait.Jitter(min(b.first<<min(failures-1, 20), b.most), 0.2)
}

// recoverFrom prepares a stream's next attempt, and says how long to wait for it.
func (s *stream) recoverFrom(err error) time.Duration {
	switch {
	case apierrors.IsNotFound(err):
		s.version = ""
		return s.absent("the kind is not installed, and will be watched once it is", err)
	case apierrors.IsForbidden(err):
		return s.absent("the kind is forbidden, and will be watched once list and watch are granted", err)
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err), apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
		s.version = ""
		s.report(slog.LevelInfo, "the watch has expired, and starts afresh", err)
	case errors.Is(err, errUnreadable):
		s.version = ""
		s.report(slog.LevelWarn, "the watch cannot be read, and starts afresh", err)
	case errors.Is(err, errStalled):
		s.report(slog.LevelWarn, "the watch has stalled, and is restarted", err)
	default:
		s.report(slog.LevelWarn, "the watch failed, and will be tried again", err)
	}
	for _, pinger := range s.pingers {
		pinger.waitFor(s)
	}
	s.failures++
	return s.limits.reconnect.after(s.failures)
}

// absent stands aside for a kind that the server will not show. That is an
// answer, so it holds up neither the start, the pings nor the health check.
func (s *stream) absent(message string, err error) time.Duration {
	s.hear()
	s.report(slog.LevelWarn, message, err)
	s.markStarted()
	for _, pinger := range s.pingers {
		pinger.settle(s, false)
	}
	return wait.Jitter(s.limits.absent, 0.2)
}

func (s *stream) report(level slog.Level, message string, err error) {
	if s.trouble != message {
		s.trouble = message
		s.log.Log(context.Background(), level, message, "error", err)
	}
}

func (s *stream) working() {
	if s.trouble != "" {
		s.log.Info("the watch is working")
	}
	s.failures, s.trouble = 0, ""
}

func (s *stream) hear() { s.heard.Store(new(time.Now())) }

func (s *stream) healthy() error {
	if heard := s.heard.Load(); heard != nil && time.Since(*heard) >= s.limits.stall {
		return fmt.Errorf("the watch of %s has heard nothing from the API server for %s", s.selection, time.Since(*heard).Round(time.Second))
	}
	return nil
}
