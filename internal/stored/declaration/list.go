package declaration

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/shared/kube"
)

// Invalid is a ConfigMap whose declaration cannot be used.
type Invalid struct {
	// Function is the function that the ConfigMap's name stands for.
	Function, ConfigMap string
	Cause               error
}

func (i Invalid) Error() string {
	return fmt.Sprintf("the declaration in ConfigMap %s cannot be used: %v", i.ConfigMap, i.Cause)
}

func (i Invalid) Unwrap() error { return i.Cause }

// List reads a namespace's declarations, in the order of their ConfigMaps'
// names. One that is malformed or newer does not hide the others.
func List(ctx context.Context, cluster *kube.Cluster, namespace string) (valid []Declaration, invalid []Invalid, err error) {
	// A ConfigMap can hold 1 MiB, and a page is held whole.
	query := kube.Query{Namespace: namespace, Labels: Label, PageSize: 25}
	err = kube.ConfigMaps.Each(ctx, cluster.NewClient(kube.Plan), query, func(configMap *corev1.ConfigMap) {
		d, err := Decode(configMap)
		if err != nil {
			invalid = append(invalid, Invalid{Function: FunctionOf(configMap.Name), ConfigMap: configMap.Name, Cause: err})
			return
		}
		valid = append(valid, d)
	})
	if err != nil {
		return nil, nil, err
	}
	return valid, invalid, nil
}

// Get reads one function's declaration, and gives nil if there is none. One
// that cannot be used gives an [Invalid].
func Get(ctx context.Context, cluster *kube.Cluster, namespace, function string) (*Declaration, error) {
	configMap, err := kube.ConfigMaps.Get(ctx, cluster.NewClient(kube.Plan), namespace, ConfigMapName(function))
	if configMap == nil {
		return nil, err
	}
	d, err := Decode(configMap)
	if err != nil {
		return nil, Invalid{Function: function, ConfigMap: configMap.Name, Cause: err}
	}
	return &d, nil
}
