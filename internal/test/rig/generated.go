package rig

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// generatedNames stands in for the server's generateName. Its names look as
// random, and are the same in every run of a scenario, so that runs compare.
type generatedNames struct {
	mu sync.Mutex
	// counts are by what a name is derived from, and prefixes by name.
	counts   map[string]int
	prefixes map[string]string
}

// digest matches what may follow from a UID or a time.
var digest = regexp.MustCompile(`[0-9a-f-]{8,}`)

// assign names an object that has only a generateName. The name follows from
// the labels too, since parallel creates arrive in any order.
func (g *generatedNames) assign(object metav1.Object) {
	const maxPrefix, alphabet = 58, "bcdfghjklmnpqrstvwxz2456789"
	if object.GetName() != "" || object.GetGenerateName() == "" {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.counts == nil {
		g.counts, g.prefixes = map[string]int{}, map[string]string{}
	}
	prefix := fmt.Sprintf("%.*s", maxPrefix, object.GetGenerateName())
	seed := fmt.Sprint(object.GetNamespace(), " ", prefix, digest.ReplaceAllString(fmt.Sprint(object.GetLabels()), ""))
	g.counts[seed]++
	sum := sha256.Sum256(fmt.Append(nil, seed, g.counts[seed]))
	suffix := sum[:5]
	for i, b := range suffix {
		suffix[i] = alphabet[int(b)%len(alphabet)]
	}
	name := prefix + string(suffix)
	g.prefixes[name] = prefix
	object.SetName(name)
}

// assignIn names the object that a create carries.
func (g *generatedNames) assignIn(request *http.Request, call Call) error {
	if call.Verb != "create" || !strings.HasSuffix(call.Name, "*") {
		return nil
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(call.Body); err != nil {
		return err
	}
	g.assign(object)
	body, err := object.MarshalJSON()
	request.Body, request.ContentLength, request.GetBody = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	return err
}

// Starred spells each generated name in a text as its prefix and a star, like
// "web-*". So too the names that a plan makes up in their place.
func (w *World) Starred(text string) string {
	w.generated.mu.Lock()
	defer w.generated.mu.Unlock()
	for name, prefix := range w.generated.prefixes {
		if strings.Contains(text, prefix) {
			text = strings.ReplaceAll(text, name, prefix+"*")
			text = regexp.MustCompile(regexp.QuoteMeta(prefix)+`0\d{4}\b`).ReplaceAllLiteralString(text, prefix+"*")
		}
	}
	return text
}
