package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	rotateAfter = flag.Duration("rotate-after", 0, "issue its own certificates, each valid for so long")
	keepInPod   = flag.Bool("keep-in-pod", false, "keep them only for as long as its parent process lives, as in an emptyDir")
)

// rotate makes an authority at the first start, and has the API server trust it. A certificate that
// has expired is replaced only a second after the start, as by a rotator that runs beside the server.
func (p program) rotate() error {
	if *keepInPod {
		*certDir = filepath.Join(*certDir, fmt.Sprint(os.Getppid()))
		if err := os.MkdirAll(*certDir, 0o700); err != nil {
			return err
		}
	}
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	authority, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "authority"}, key)
	if err != nil {
		return err
	}
	served, err := loadCertificate()
	if err != nil {
		return errors.Join(issue(authority, key), p.inject(authority))
	}
	if time.Now().After(served.Leaf.NotAfter) {
		time.AfterFunc(time.Second, func() {
			note("renewed")
			if err := issue(authority, key); err != nil {
				log.Fatal(err)
			}
		})
	}
	return nil
}

func issue(authority *x509.Certificate, key ed25519.PrivateKey) error {
	template := &x509.Certificate{DNSNames: []string{"webhooks." + *namespace + ".svc"}, NotAfter: time.Now().Add(*rotateAfter)}
	issued, err := x509.CreateCertificate(rand.Reader, template, authority, key.Public(), key)
	if err != nil {
		return err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	return errors.Join(err, save(corev1.TLSPrivateKeyKey, "PRIVATE KEY", encoded), save(corev1.TLSCertKey, cert.CertificateBlockType, issued))
}

// save replaces a file at once, as the kubelet does.
func save(name, blockType string, content []byte) error {
	path := filepath.Join(*certDir, name)
	return errors.Join(os.WriteFile(path+".new", pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: content}), 0o600), os.Rename(path+".new", path))
}

func (p program) inject(authority *x509.Certificate) error {
	bundle, err := cert.EncodeCertificates(authority)
	patch := fmt.Appendf(nil, `[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": %q}]`, base64.StdEncoding.EncodeToString(bundle))
	for _, configuration := range []client.Object{&admissionv1.MutatingWebhookConfiguration{}, &admissionv1.ValidatingWebhookConfiguration{}} {
		configuration.SetName(*namespace)
		err = errors.Join(err, p.Patch(context.Background(), configuration, client.RawPatch(types.JSONPatchType, patch)))
	}
	return err
}
