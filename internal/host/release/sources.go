package release

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// Getter gives an object of "configmaps" or "secrets" as the API server has it
// once the release's Objects are applied, or nil if there is none.
type Getter func(ctx context.Context, resource, namespace, name string) (json.RawMessage, error)

// source is a ConfigMap or a Secret in the pod's namespace.
type source struct {
	secret bool
	name   string
	// binary adds a ConfigMap's binaryData, which volumes get and variables do not.
	binary bool
}

func (s source) String() string {
	if s.secret {
		return fmt.Sprintf("Secret %q", s.name)
	}
	return fmt.Sprintf("ConfigMap %q", s.name)
}

// data reads a ConfigMap or a Secret. It gives nil only if the object does not exist.
func (b *builder) data(ctx context.Context, from source) (map[string][]byte, error) {
	// An empty name would ask for the whole list.
	if from.name == "" {
		return nil, nil
	}
	resource := "configmaps"
	if from.secret {
		resource = "secrets"
	}
	raw, err := b.get(ctx, resource, b.pod.Namespace, from.name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", from, err)
	}
	if len(raw) == 0 {
		return nil, nil
	}
	data, err := decodeData(raw, from)
	if err != nil {
		// The decoder's error may quote a value.
		return nil, fmt.Errorf("%s is not valid", from)
	}
	return data, nil
}

func decodeData(raw json.RawMessage, from source) (map[string][]byte, error) {
	data := map[string][]byte{}
	if from.secret {
		var secret corev1.Secret
		err := json.Unmarshal(raw, &secret)
		maps.Copy(data, secret.Data)
		return data, err
	}
	var configMap corev1.ConfigMap
	err := json.Unmarshal(raw, &configMap)
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	if from.binary {
		maps.Copy(data, configMap.BinaryData)
	}
	return data, err
}

func (b *builder) missing(from source) error {
	return fmt.Errorf("%s is in neither the manifests nor the namespace %q: add a file that has it", from, b.pod.Namespace)
}

func missingKey(from source, key string) error { return fmt.Errorf("%s has no key %q", from, key) }
