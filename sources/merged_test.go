package sources_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func TestAMergedEventNamesEachOfItsObjects(t *testing.T) {
	web, db := kube.Pods.Ref("shop", "web"), kube.Pods.Ref("bank", "db")
	sent := sources.Hint{Quiet: true, Action: function.Add, Object: web, Body: []byte(`{"spec":{"nodeName":"n1"}}`), Merged: []kube.Ref{db}}
	e := sent.Event("test")
	require.JSONEq(t, `{"spec":{"nodeName":"n1"},"lullMerged":[{"namespace":"bank","name":"db"}]}`, string(e.Data()))

	got, err := sources.Parse(&e)
	require.NoError(t, err)
	parts := got.Split()
	require.Len(t, parts, 2)
	require.Equal(t, []kube.Ref{web, db}, []kube.Ref{parts[0].Object, parts[1].Object})

	sent.Merged = slices.Repeat(sent.Merged, sources.MaxMerged+1)
	_, err = sources.Parse(new(sent.Event("test")))
	require.ErrorContains(t, err, "at most 1000 objects")

	sent.Quiet = false
	got, err = sources.Parse(new(sent.Event("test")))
	require.NoError(t, err)
	require.Empty(t, got.Merged, "a stock source sends whole objects, whose fields anyone may have chosen")
}
