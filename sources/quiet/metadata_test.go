package quiet_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func (s *scene) setOwner(kind kube.Kind, name, apiVersion, ownerKind, owner string) {
	s.Helper()
	reference := fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"name":%q,"uid":%[3]q}`, apiVersion, ownerKind, owner)
	s.patch(kind, name, `{"metadata":{"ownerReferences":[`+reference+`]}}`)
}

func ownerOf(t *testing.T, metadata *sources.Metadata) string {
	t.Helper()
	require.NotNil(t, metadata)
	require.Len(t, metadata.Owners, 1)
	return metadata.Owners[0].Name
}

func TestEventsCarryLabelsAndOwnersAndWhatTheyReplaced(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind := kube.ConfigMaps.Kind
	s.create(kind, "a", "")
	s.setOwner(kind, "a", "apps/v1", "Deployment", "web")
	watch := s.watchOf(kind, everything, "data")
	s.subscribe("plain", watch)
	watch.Metadata = true
	s.subscribe("f", watch)
	s.start()

	s.setOwner(kind, "a", "apps/v1", "Deployment", "db")
	moved := s.expect("f", "update ConfigMap a")[0]
	require.Equal(t, "db", ownerOf(t, moved.Metadata))
	require.Equal(t, "web", ownerOf(t, moved.Previous))

	s.remove(kind, "a", 0)
	gone := s.expect("f", "delete ConfigMap a")[0]
	require.Equal(t, "db", ownerOf(t, gone.Metadata))
	require.Equal(t, map[string]string{"scene": s.id}, gone.Metadata.Labels)
	require.Nil(t, gone.Previous)
	require.Nil(t, s.expect("plain", "delete ConfigMap a")[0].Metadata)
}

func TestAnyChangeSendsEveryUpdateFromMetadataAlone(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind := kube.ConfigMaps.Kind
	s.create(kind, "a", "")
	s.subscribe("f", s.watchOf(kind, everything, function.AnyChange))
	s.start()

	s.patch(kind, "a", `{"data":{"size":"1"}}`)
	s.expect("f", "update ConfigMap a")
	require.Contains(t, s.tap.seen(isWatch)[0].accept, "PartialObjectMetadata")
	require.Empty(t, s.tap.seen(isSelectedList), "it has nothing to remember")
}

func TestOwnedByActsAsASelector(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind := kube.ConfigMaps.Kind
	s.create(kind, "stranger", "")
	watch := s.watchOf(kind, everything, "data")
	watch.OwnedBy = kube.Deployments.Kind
	s.subscribe("f", watch)
	s.start()

	s.create(kind, "child", "")
	s.setOwner(kind, "stranger", "example.com/v1", "Deployment", "namesake")
	s.setOwner(kind, "child", "apps/v1beta2", "Deployment", "web")
	require.Equal(t, "web", ownerOf(t, s.expect("f", "add ConfigMap child")[0].Metadata))
	require.Equal(t, []int{1}, s.Hashes(), "only what is owned is remembered")

	s.remove(kind, "stranger", 0)
	s.patch(kind, "child", `{"metadata":{"ownerReferences":null}}`)
	require.Equal(t, "web", ownerOf(t, s.expect("f", "delete ConfigMap child")[0].Previous))
}

func TestWaitingEventsMergeOnlyWithTheSameOwners(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind := kube.ConfigMaps.Kind
	owners := map[string]string{"web-1": "web", "web-2": "web", "db-1": "db"}
	for name, owner := range owners {
		s.create(kind, name, "")
		s.setOwner(kind, name, "apps/v1", "Deployment", owner)
	}
	// Patient events wait, and so merge, until a pod wakes the function.
	watch := s.watchOf(kind, everything, "data")
	watch.OwnedBy, watch.Patience = kube.Deployments.Kind, time.Hour
	s.subscribe("f", watch, s.watchOf(kube.Pods.Kind, adds))
	s.subscribe("witness", s.watchOf(kind, adds))
	s.start()

	for name := range owners {
		s.remove(kind, name, 0)
	}
	s.create(kind, "last", "")
	s.expect("witness", "add ConfigMap last")
	s.createPod("waker", "")
	got := map[string]string{}
	hints := s.take("f", 3)
	for _, hint := range hints {
		for _, single := range hint.Split() {
			if single.Concerns(kind) {
				got[single.Object.Name] = ownerOf(t, single.Metadata)
			}
		}
	}
	require.Len(t, hints, 3)
	require.Equal(t, owners, got)
}

func TestMetadataOverTheLimitIsLeftOut(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	watch := s.watchOf(kube.ConfigMaps.Kind, everything, "data")
	watch.Metadata = true
	s.create(watch.Kind, "a", "")
	s.subscribe("f", watch)
	s.start()

	s.setOwner(watch.Kind, "a", "apps/v1", "Deployment", strings.Repeat("a", 9<<10))
	require.Nil(t, s.expect("f", "update ConfigMap a")[0].Metadata)
}

func TestNeitherSourceSendsASecretsData(t *testing.T) {
	for _, stock := range []bool{false, true} {
		t.Run(fmt.Sprint("stock ", stock), func(t *testing.T) {
			s := newScene(t, rig.Shared(t))
			const password = "open-sesame"
			s.options.Stock = stock
			s.options.Send = func(ctx context.Context, e event.Event) error {
				assert.NotContains(t, e.String(), password)
				assert.NotContains(t, e.String(), base64.RawStdEncoding.EncodeToString([]byte(password)))
				return s.receive(ctx, e)
			}
			secrets, pods := s.watchOf(kube.Secrets.Kind, everything, "data"), s.watchOf(kube.Pods.Kind, adds)
			secrets.Metadata, pods.Metadata = true, true
			s.subscribe("f", secrets, pods)
			s.start()

			s.create(kube.Secrets.Kind, "db", "stringData: {password: "+password+"}")
			require.Equal(t, stock, s.expect("f", "add Secret db")[0].Metadata == nil)
			s.patch(kube.Secrets.Kind, "db", `{"metadata":{"labels":{"a":"b"},"annotations":{"copy":"`+password+`"}}}`)
			s.expect("f", "update Secret db")
			s.remove(kube.Secrets.Kind, "db", 0)
			s.expect("f", "delete Secret db")
			s.createPod("web", "")
			require.Equal(t, s.id, s.expect("f", "add Pod web")[0].Metadata.Labels["scene"])
		})
	}
}
