package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// store writes pods straight to the control plane's etcd, in the API server's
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

// putPods takes at most 128 pods, etcd's limit for a transaction.
func (s store) putPods(ctx context.Context, pods []*corev1.Pod) error {
	type put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}
	var puts []map[string]put
	for _, pod := range pods {
		value, err := runtime.Encode(s.encoder, pod)
		if err != nil {
			return err
		}
		puts = append(puts, map[string]put{"requestPut": {[]byte("/registry/pods/" + pod.Namespace + "/" + pod.Name), value}})
	}
	body, err := json.Marshal(map[string][]map[string]put{"success": puts})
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
		return fmt.Errorf("store pods in etcd: %s: %.200s", response.Status, answer)
	}
	return err
}
