package release

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// WebhookFiles put a certificate where controller-runtime looks for one, without which an operator with webhooks exits.
func WebhookFiles(certificate, key []byte) map[string][]byte {
	const dir = "/tmp/k8s-webhook-server/serving-certs"
	return map[string][]byte{path.Join(dir, corev1.TLSCertKey): certificate, path.Join(dir, corev1.TLSPrivateKeyKey): key}
}

// Issuing stands in for whoever issues a webhook's certificate. It gives this certificate for each Secret that the pod mounts and
// that is missing or blank.
func Issuing(get Getter, pod corev1.PodSpec, certificate, key []byte) Getter {
	return func(ctx context.Context, resource, namespace, name string) (json.RawMessage, error) {
		raw, err := get(ctx, resource, namespace, name)
		mounted := slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == name })
		if err != nil || resource != "secrets" || !mounted {
			return raw, err
		}
		var secret corev1.Secret
		_ = json.Unmarshal(raw, &secret) // There is none, or the API server has checked it.
		if slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), func(value []byte) bool { return len(value) > 0 }) {
			return raw, nil
		}
		return json.Marshal(corev1.Secret{Data: map[string][]byte{
			corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key, corev1.ServiceAccountRootCAKey: certificate,
		}})
	}
}
