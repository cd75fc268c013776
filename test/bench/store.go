package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// store writes objects straight to the control plane's etcd, in the API server's
// own format. Through the API, filling the cluster would take most of a run.
type store struct {
	client  *http.Client
	encoder runtime.Encoder
}

func newStore(socket string) store {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	return store{
		client:  &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}},
		encoder: scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion),
	}
}

// entry is a key and its value in etcd.
type entry struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

func (s store) putPods(ctx context.Context, pods []*corev1.Pod) error {
	return putObjects(ctx, s, "pods", pods)
}

func (s store) putNodes(ctx context.Context, nodes []*corev1.Node) error {
	return putObjects(ctx, s, "minions", nodes)
}

type object interface {
	runtime.Object
	metav1.Object
}

func putObjects[T object](ctx context.Context, s store, prefix string, objects []T) error {
	var entries []entry
	for _, object := range objects {
		value, err := runtime.Encode(s.encoder, object)
		if err != nil {
			return err
		}
		entries = append(entries, entry{[]byte(path.Join("/registry", prefix, object.GetNamespace(), object.GetName())), value})
	}
	return s.put(ctx, entries)
}

// put takes entries of about one size. etcd limits a transaction to 128 of them, and to 1.5 MiB.
func (s store) put(ctx context.Context, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	for batch := range slices.Chunk(entries, min(128, 1+(1<<20)/len(entries[0].Value))) {
		if err := s.transact(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func (s store) transact(ctx context.Context, entries []entry) error {
	type operation struct {
		Put entry `json:"requestPut"`
	}
	var transaction struct {
		Success []operation `json:"success"`
	}
	for _, e := range entries {
		transaction.Success = append(transaction.Success, operation{e})
	}
	body, err := json.Marshal(transaction)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/v3/kv/txn", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("write to etcd: %s: %.200s", response.Status, answer)
	}
	return err
}
