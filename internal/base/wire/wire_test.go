package wire_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/base/wire"
)

func readNames(body []byte) (names []string, next string, err error) {
	meta, err := wire.ReadList(bytes.NewReader(body), func(item wire.Object) error {
		var object metav1.PartialObjectMetadata
		err := item.Into(&object)
		names = append(names, object.Name)
		return err
	})
	return names, meta.Continue, err
}

func TestAListIsReadWholeOrFails(t *testing.T) {
	list := metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{Continue: "more"}, Items: make([]metav1.PartialObjectMetadata, 2)}
	list.Items[0].Name, list.Items[1].Name = "a", "b"
	content, err := list.Marshal()
	require.NoError(t, err)
	envelope, err := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{Kind: "List"}, Raw: content}).Marshal()
	require.NoError(t, err)
	protobuf := append([]byte("k8s\x00"), envelope[:bytes.Index(envelope, content)+len(content)]...)
	text := []byte(`{"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}],"kind":"List","metadata":{"continue":"more"}}`)

	for _, body := range [][]byte{protobuf, text} {
		names, next, err := readNames(body)
		require.NoError(t, err)
		require.Equal(t, []string{"a", "b"}, names)
		require.Equal(t, "more", next)
		for size := range len(body) {
			_, _, err := readNames(body[:size])
			require.Error(t, err, "cut at %d", size)
		}
	}
	object, err := wire.Unwrap(protobuf)
	require.NoError(t, err)
	require.Equal(t, wire.Object{Data: content, Protobuf: true}, object)
	_, err = wire.Unwrap(protobuf[:len(protobuf)-1])
	require.ErrorIs(t, err, wire.ErrUnreadable)
}

func TestAnotherAnswerIsNoEmptyList(t *testing.T) {
	for _, body := range []string{`{"status":"ok"}`, `null`, `[1,2]`, `"text"`, `{"items":{}}`, "k8s\x00" + strings.Repeat("\x08", 9)} {
		_, _, err := readNames([]byte(body))
		require.ErrorIs(t, err, wire.ErrUnreadable, body)
	}
}
