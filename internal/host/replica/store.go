package replica

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// batchBytes is about the most that one transaction holds.
const batchBytes = 2 << 20

// oldPrefixes are the resources whose keys in etcd keep an earlier name, or have their group.
var oldPrefixes = map[string]string{
	"nodes": "minions", "services": "services/specs", "endpoints": "services/endpoints", "replicationcontrollers": "controllers",
	"ingresses": "ingress", "customresourcedefinitions": "apiextensions.k8s.io/customresourcedefinitions",
	"apiservices": "apiregistration.k8s.io/apiservices",
}

func keyOf(res *resource, namespace, name string) string {
	prefix, isOld := oldPrefixes[res.Resource]
	switch {
	case res.custom:
		prefix = res.Group + "/" + res.Resource
	case !isOld:
		prefix = res.Resource
	}
	return path.Join("/registry", prefix, namespace, name)
}

// store writes to the copy's etcd. Through the API, each object would get a new UID,
// generation and field managers, and lose its status.
//
// It uses etcd's JSON gateway, since linking the gRPC client would slow every function's start.
type store struct {
	client *http.Client

	mu sync.Mutex
	// known are the keys that have been copied or written, or found to have no object. None of them is copied again.
	known sets.Set[string]
}

// item is an entry of etcd's. It has no value if the cluster has no such object.
type item struct {
	key   string
	value []byte
}

func newStore(socket string) *store {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	return &store{client: &http.Client{Transport: &http.Transport{DialContext: dial}}, known: sets.New[string]()}
}

func (s *store) knows(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known.Has(key)
}

// add stores the items that are not known, so that it undoes no write to the copy.
func (s *store) add(ctx context.Context, items ...item) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var fresh []item
	for _, item := range items {
		if !s.known.Has(item.key) && item.value != nil {
			fresh = append(fresh, item)
		}
	}
	if err := s.replace(ctx, fresh...); err != nil {
		return err
	}
	for _, item := range items {
		s.known.Insert(item.key)
	}
	return nil
}

func (s *store) replace(ctx context.Context, items ...item) error {
	if len(items) == 0 {
		return nil
	}
	type put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}
	type operation struct {
		Put put `json:"request_put"`
	}
	var transaction struct {
		Success []operation `json:"success"`
	}
	for _, item := range items {
		transaction.Success = append(transaction.Success, operation{put{[]byte(item.key), item.value}})
	}
	body, _ := json.Marshal(transaction) // Bytes always encode.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/v3/kv/txn", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return fmt.Errorf("fill the copy: %w", err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("fill the copy: etcd answered %.200s", answer)
	}
	return err
}
