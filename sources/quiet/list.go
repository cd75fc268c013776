package quiet

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"lull.dev/lull/internal/base/wire"
)

// sync gives the stream a version to watch from, and lists for the members that
// have had no list. It sends nothing: a ping stands for all that a list finds.
func (s *stream) sync(ctx context.Context, alive func()) error {
	if s.version != "" && !s.confirmed {
		if err := s.checkVersion(ctx); err != nil {
			return err
		}
	}
	s.confirmed = false
	if s.version == "" {
		s.resumed = false
		for _, m := range s.active {
			m.synced = false
		}
	}
	behind := slices.DeleteFunc(slices.Clone(s.active), func(m *member) bool { return m.synced })
	readers := slices.DeleteFunc(slices.Clone(behind), func(m *member) bool { return !m.remembers() })

	var version string
	var err error
	switch {
	case len(readers) > 0:
		version, err = s.list(ctx, readers, alive)
	case s.version == "":
		version, err = s.currentVersion(ctx)
	}
	if err != nil {
		return err
	}
	if s.version == "" {
		s.version = version
		alive()
	}
	for _, m := range behind {
		m.synced, m.gap = true, !s.resumed
	}
	s.markStarted()
	return nil
}

// checkVersion notices a store that was restored from a backup. The server would
// accept a watch from a version that it has yet to reach, and send nothing.
func (s *stream) checkVersion(ctx context.Context) error {
	current, err := s.currentVersion(ctx)
	if err != nil {
		return err
	}
	// An extension server's versions need not be numbers, and then tell nothing.
	order, err := resourceversion.CompareResourceVersion(current, s.version)
	if err == nil && order < 0 {
		return fmt.Errorf("%w: it is at version %s, and the watch at %s", errRewound, current, s.version)
	}
	return nil
}

func (s *stream) currentVersion(ctx context.Context) (string, error) {
	// A selector would make the server search.
	of := s.selection
	of.labels, of.fields = "", ""
	page, err := s.api.list(ctx, of, form{kind: of.kind}, metav1.ListOptions{Limit: 1}, func(wire.Object) error { return nil })
	return page.ResourceVersion, err
}

func (s *stream) list(ctx context.Context, readers []*member, alive func()) (version string, err error) {
	for _, m := range readers {
		m.beginList()
	}
	visit := func(item wire.Object) error {
		object, err := s.form.decode(item)
		if err != nil {
			return err
		}
		for _, m := range readers {
			if err := m.listed(object); err != nil {
				return err
			}
		}
		return nil
	}
	var page metav1.ListMeta
	for more := true; more; more = page.Continue != "" {
		options := metav1.ListOptions{Limit: int64(s.limits.page), Continue: page.Continue}
		if s.resumed && page.Continue == "" {
			options.ResourceVersion, options.ResourceVersionMatch = s.version, metav1.ResourceVersionMatchExact
		}
		release := s.api.takeTurn(ctx)
		page, err = s.api.list(ctx, s.selection, s.form, options, visit)
		release()
		if err != nil {
			return "", err
		}
		alive()
	}
	for _, m := range readers {
		m.endList()
	}
	return page.ResourceVersion, nil
}
