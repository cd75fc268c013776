package quiet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestTheHashTellsApartWhatAFunctionWould(t *testing.T) {
	watch := function.Watch{Kind: kube.Nodes.Kind, Fields: []string{"metadata.labels[a]", "metadata.labels[b]"}}
	filters, err := filtersOf(Subscription{Watches: []function.Watch{watch}}, false)
	require.NoError(t, err)
	for _, step := range []struct {
		why     string
		uid     types.UID
		labels  map[string]string
		changed bool
	}{
		{"first sight", "1", map[string]string{"a": "x"}, true},
		{"another label", "1", map[string]string{"a": "x", "c": "y"}, false},
		{"another object of that name", "2", map[string]string{"a": "x"}, true},
		{"the value moves to the next path", "2", map[string]string{"b": "x"}, true},
		{"empty is not absent", "2", map[string]string{"a": "", "b": "x"}, true},
	} {
		changed, err := filters[0].rememberFields(object{Object: &metav1.PartialObjectMetadata{
			ObjectMeta: metav1.ObjectMeta{Name: "n", UID: step.uid, Labels: step.labels},
		}})
		require.NoError(t, err)
		require.Equal(t, step.changed, changed, step.why)
	}
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	retry := backoff{first: time.Second, most: time.Minute}
	for failures, want := range map[int]time.Duration{1: time.Second, 3: 4 * time.Second, 7: time.Minute, 1e6: time.Minute} {
		require.InDelta(t, 1.1, float64(retry.after(failures))/float64(want), 0.101)
	}
}
