package quiet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

func TestMain(m *testing.M) { rig.Main(m) }

var (
	adds       = []function.Action{function.Add}
	everything = []function.Action{function.Add, function.Update, function.Delete}
)

const ready = "status.conditions[type=Ready].status"

// scene is a source, what it has sent and logged, and a corner of a cluster.
// Its objects are in its own namespace, and match its own selector.
type scene struct {
	*testing.T
	*rig.Cluster
	*quiet.Source
	id, selector string
	options      quiet.Options
	limits       quiet.Limits
	tap          tap
	stop         func()
	// answer, if set, is the sink's answer to an event.
	answer func(context.Context, sources.Hint) error

	mu       sync.Mutex
	accepted []sources.Hint
	log      bytes.Buffer
}

func newScene(t *testing.T, cluster *rig.Cluster) *scene {
	id := fmt.Sprintf("s%x", time.Now().UnixNano())
	s := &scene{T: t, Cluster: cluster, id: id, selector: "scene=" + id, limits: quiet.DefaultLimits()}
	// One send at a time keeps a kind's events in order, so that the arrival of
	// one shows that none came before it.
	s.limits.Lane, s.limits.Slow, s.limits.BurstStep = 1, time.Hour, 0
	s.options = quiet.Options{Send: s.receive, Log: slog.New(slog.NewTextHandler(s, nil))}
	s.connectAs(cluster.Config)
	cluster.EnsureNamespace(t, id)
	return s
}

func (s *scene) connectAs(config *rest.Config) {
	s.options.Config = rest.CopyConfig(config)
	s.options.Config.Wrap(s.tap.wrap)
}

func (s *scene) subscribe(name string, watches ...function.Watch) {
	s.options.Subscriptions = append(s.options.Subscriptions, quiet.Subscription{Function: name, Watches: watches})
}

func (s *scene) launch() {
	var err error
	s.Source, err = quiet.NewWithLimits(s.options, s.limits)
	require.NoError(s, err)
	ctx, cancel := context.WithCancel(s.Context())
	source := s.Source
	var running sync.WaitGroup
	running.Go(func() { source.Run(ctx) })
	s.stop = func() {
		cancel()
		running.Wait()
	}
	s.Cleanup(func() {
		s.stop()
		if s.Failed() {
			s.Log(s.log.String(), s.accepted)
		}
	})
}

// start runs the source, and takes each function's first ping.
func (s *scene) start() {
	s.Helper()
	s.launch()
	s.until("the source has started", s.hasStarted)
	for _, subscription := range s.options.Subscriptions {
		if !s.options.Stock {
			s.expect(subscription.Function, "sweep")
		}
	}
}

func (s *scene) hasStarted() bool {
	select {
	case <-s.Started():
		return true
	default:
		return false
	}
}

func (s *scene) until(what string, condition func() bool) {
	s.Helper()
	rig.Eventually(s, what, condition)
}

func (s *scene) receive(ctx context.Context, e event.Event) error {
	hint, err := sources.Parse(&e)
	if err := errors.Join(err, e.Validate()); err != nil {
		s.Errorf("the source sent an unsound event: %v", err)
	}
	assert.Equal(s, s.options.Config.Host, e.Source())
	assert.Equal(s, !s.options.Stock, hint.Quiet)
	if s.answer != nil {
		if err := s.answer(ctx, hint); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accepted = append(s.accepted, hint)
	return nil
}

// take waits for a function to accept count events, and removes all that it has.
func (s *scene) take(name string, count int) (taken []sources.Hint) {
	s.Helper()
	s.until(fmt.Sprintf("%s has %d events", name, count), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.accepted = slices.DeleteFunc(s.accepted, func(hint sources.Hint) bool {
			if hint.Function == name {
				taken = append(taken, hint)
			}
			return hint.Function == name
		})
		return len(taken) >= count
	})
	return taken
}

// expect requires exactly these events, such as "add Pod web", in any order.
func (s *scene) expect(name string, want ...string) []sources.Hint {
	s.Helper()
	hints := s.take(name, len(want))
	var got []string
	for _, hint := range hints {
		got = append(got, strings.NewReplacer(s.id+"/", "", s.id+"-", "").Replace(hint.String()))
	}
	require.ElementsMatch(s, want, got)
	return hints
}

func (s *scene) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *scene) logged(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(s.log.String(), text)
}

func (s *scene) nameOf(kind kube.Kind, name string) string {
	if kind.Namespaced {
		return name
	}
	return s.id + "-" + name
}

// create makes an object. fields is its YAML beside the metadata.
func (s *scene) create(kind kube.Kind, name, fields string) {
	s.Helper()
	require.NoError(s, s.Applier.Apply(s.Context(), fmt.Appendf(nil,
		"apiVersion: %s\nkind: %s\nmetadata: {name: %q, namespace: %q, labels: {scene: %s}}\n%s",
		kind.APIVersion(), kind.Name, s.nameOf(kind, name), kind.Ref(s.id, "").Namespace, s.id, fields)))
}

func (s *scene) createPod(name, node string) {
	s.Helper()
	s.create(kube.Pods.Kind, name, fmt.Sprintf("spec: {nodeName: %q, containers: [{name: main, image: app}]}", node))
}

func (s *scene) patch(kind kube.Kind, name, patch string, subresource ...string) {
	s.Helper()
	client := s.Dynamic(kind, s.id)
	_, err := client.Patch(s.Context(), s.nameOf(kind, name), types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	require.NoError(s, err)
}

func (s *scene) remove(kind kube.Kind, name string, grace int64) {
	s.Helper()
	require.NoError(s, s.Dynamic(kind, s.id).Delete(s.Context(), s.nameOf(kind, name), metav1.DeleteOptions{GracePeriodSeconds: &grace}))
}

func (s *scene) heartbeat(node, status string, beat int) {
	s.Helper()
	s.patch(kube.Nodes.Kind, node, fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":%q,"lastHeartbeatTime":%q}]}}`,
		status, time.Unix(int64(1e9+beat), 0).UTC().Format(time.RFC3339)), "status")
}

// watchOf follows the scene's objects of a kind.
func (s *scene) watchOf(kind kube.Kind, on []function.Action, fields ...string) function.Watch {
	return function.Watch{Kind: kind, Selector: s.selector, On: on, Fields: fields}
}

func (s *scene) customKind(name string) kube.Kind {
	return kube.Kind{Group: s.id + ".example.com", Version: "v1", Name: name, Plural: strings.ToLower(name) + "s", Namespaced: true, Custom: true}
}
