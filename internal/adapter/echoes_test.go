package adapter

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func TestALateEventAboutAnUnchangedObjectIsNoEcho(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, hint := newEchoes(), sources.Hint{Object: kube.Pods.Ref("shop", "web")}
		isEcho := func(version int) bool {
			return e.before("pods", hint, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(version)}}) != nil
		}
		for version := range loopEchoes + 1 {
			e.wrote(hint.Object, strconv.Itoa(version))
			time.Sleep(time.Minute) // A round over many objects.
			require.Equal(t, version == loopEchoes, isEcho(version))
		}
		require.True(t, isEcho(loopEchoes), "two writes of one pass come back as two events")
		time.Sleep(time.Minute)
		require.False(t, isEcho(loopEchoes), "a replayed dead letter must reach the reconciler")
	})
}
