package declaration

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// The stored format. The file in testdata pins it. Readers ignore fields that
// they do not know, so the version changes only when that would be wrong.
const (
	version = 1
	dataKey = "declaration.json"
	suffix  = "-declaration"

	// Label marks the ConfigMaps that hold declarations.
	Label = "lull.dev/declaration"
	// MaxBytes bounds a declaration's text.
	MaxBytes = 128 << 10
)

// ErrNewer marks a declaration in a format that only a later lull can read.
var ErrNewer = errors.New("it was written by a later release, so upgrade lull")

// ConfigMapName is the name of the ConfigMap that declares a function.
func ConfigMapName(function string) string { return record.Name(function) + suffix }

// FunctionOf is the inverse of [ConfigMapName].
func FunctionOf(configMap string) string {
	return strings.TrimSuffix(strings.TrimPrefix(configMap, record.Name("")), suffix)
}

// stored is a function's one serial form. A ConfigMap holds one, and a program's catalog a list.
type stored struct {
	Version       int                `json:"version,omitempty"`
	Name          string             `json:"name"`
	Summary       string             `json:"summary,omitempty"`
	Mode          kube.Mode          `json:"mode,omitempty"`
	Source        Source             `json:"source,omitempty"`
	SweepEvery    metav1.Duration    `json:"sweepEvery,omitzero"`
	Revision      string             `json:"revision,omitempty"`
	Digest        string             `json:"digest,omitempty"`
	Settings      string             `json:"settings,omitempty"`
	Adapted       bool               `json:"adapted,omitempty"`
	ReportsFaults bool               `json:"reportsFaults,omitempty"`
	Operator      *Operator          `json:"operator,omitempty"`
	Watches       []storedWatch      `json:"watches,omitempty"`
	Permissions   []storedPermission `json:"permissions,omitempty"`
	Finalizers    []storedFinalizer  `json:"finalizers,omitempty"`
}

type storedKind struct {
	Group      string `json:"group,omitempty"`
	Version    string `json:"version,omitempty"`
	Name       string `json:"kind,omitempty"`
	Plural     string `json:"resource,omitempty"`
	Namespaced bool   `json:"namespaced,omitempty"`
	Custom     bool   `json:"custom,omitempty"`
	Optional   bool   `json:"optional,omitempty"`
}

type storedWatch struct {
	storedKind
	Namespaces     []string          `json:"namespaces,omitempty"`
	Names          []string          `json:"names,omitempty"`
	Selector       string            `json:"selector,omitempty"`
	FieldSelector  string            `json:"fieldSelector,omitempty"`
	OwnedBy        storedKind        `json:"ownedBy,omitzero"`
	On             []function.Action `json:"on,omitempty"`
	Fields         []string          `json:"fields,omitempty"`
	KeyFields      []string          `json:"keyFields,omitempty"`
	Metadata       bool              `json:"metadata,omitempty"`
	QuietKeyFields bool              `json:"quietKeyFields,omitempty"`
	QuietOnly      bool              `json:"quietOnly,omitempty"`
	Patience       metav1.Duration   `json:"patience,omitzero"`
}

type storedPermission struct {
	storedKind
	Subresource string   `json:"subresource,omitempty"`
	Verbs       []string `json:"verbs"`
	Namespace   string   `json:"namespace,omitempty"`
	Names       []string `json:"names,omitempty"`
}

type storedFinalizer struct {
	storedKind
	Finalizer string `json:"finalizer"`
}

// ConfigMap encodes a declaration. It refuses one that [Decode] would.
func (d Declaration) ConfigMap(namespace string) (*corev1.ConfigMap, error) {
	s := d.stored()
	s.Version = version
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("declare %s: %w", d.Name, err)
	}
	configMap := &corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: ConfigMapName(d.Name),
			Labels: map[string]string{record.PartOfLabel: record.PartOf, record.NameLabel: d.Name, Label: "true"},
		},
		Data: map[string]string{dataKey: string(text) + "\n"},
	}
	if _, err := Decode(configMap); err != nil {
		return nil, fmt.Errorf("declare %s: %w", d.Name, err)
	}
	return configMap, nil
}

// Decode reads and checks the declaration in a ConfigMap.
func Decode(configMap *corev1.ConfigMap) (Declaration, error) {
	text := configMap.Data[dataKey]
	if text == "" {
		return Declaration{}, errors.New("it has no " + dataKey)
	}
	if len(text) > MaxBytes {
		return Declaration{}, fmt.Errorf("its %s has %d bytes, and the limit is %d", dataKey, len(text), MaxBytes)
	}
	s, err := decode[stored](text)
	if err != nil {
		return Declaration{}, err
	}
	d := s.declaration()
	if err := d.validate(); err != nil {
		return Declaration{}, err
	}
	// Otherwise two ConfigMaps could declare one function.
	if wanted := ConfigMapName(d.Name); configMap.Name != wanted {
		return Declaration{}, fmt.Errorf("it declares %s, and so must be named %s", d.Name, wanted)
	}
	return d, nil
}

// decode reads any of this package's formats, which share their version.
func decode[T any](text string) (T, error) {
	var decoded T
	data := []byte(strings.TrimPrefix(text, "\ufeff"))
	// The version is read even if a later format has changed another field's type.
	var header struct{ Version int }
	err := json.Unmarshal(data, &header)
	if header.Version > version {
		return decoded, fmt.Errorf("its format is version %d: %w", header.Version, ErrNewer)
	}
	if err == nil {
		err = json.Unmarshal(data, &decoded)
	}
	if err != nil {
		return decoded, fmt.Errorf("read its JSON: %w", err)
	}
	if header.Version != version {
		return decoded, fmt.Errorf("it must have version %d", version)
	}
	return decoded, nil
}

func (d Declaration) stored() stored {
	s := stored{
		Name: d.Name, Summary: d.Summary, Mode: d.Mode, Source: d.Source, SweepEvery: metav1.Duration{Duration: d.SweepEvery},
		Revision: d.Revision, Digest: d.Digest, Settings: d.Settings, Adapted: d.Adapted, ReportsFaults: d.ReportsFaults, Operator: d.Operator,
	}
	for _, w := range d.Watches {
		s.Watches = append(s.Watches, storedWatch{
			storedKind: storedKind(w.Kind), Namespaces: w.Namespaces, Names: w.Names,
			Selector: w.Selector, FieldSelector: w.FieldSelector, OwnedBy: storedKind(w.OwnedBy),
			On: w.On, Fields: w.Fields, KeyFields: w.KeyFields, Metadata: w.Metadata,
			QuietKeyFields: w.QuietKeyFields, QuietOnly: w.QuietOnly, Patience: metav1.Duration{Duration: w.Patience},
		})
	}
	for _, p := range d.Permissions {
		s.Permissions = append(s.Permissions, storedPermission{
			storedKind: storedKind(p.Kind), Subresource: p.Subresource, Verbs: p.Verbs, Namespace: p.Namespace, Names: p.Names,
		})
	}
	for _, f := range d.Finalizers {
		s.Finalizers = append(s.Finalizers, storedFinalizer{storedKind: storedKind(f.Kind), Finalizer: f.Name})
	}
	return s
}

func (s stored) declaration() Declaration {
	d := Declaration{
		Name: s.Name, Summary: s.Summary, Mode: s.Mode, Source: s.Source, SweepEvery: s.SweepEvery.Duration,
		Revision: s.Revision, Digest: s.Digest, Settings: s.Settings, Adapted: s.Adapted, ReportsFaults: s.ReportsFaults, Operator: s.Operator,
	}
	for _, w := range s.Watches {
		d.Watches = append(d.Watches, function.Watch{
			Kind: kube.Kind(w.storedKind), Namespaces: w.Namespaces, Names: w.Names,
			Selector: w.Selector, FieldSelector: w.FieldSelector, OwnedBy: kube.Kind(w.OwnedBy),
			On: w.On, Fields: w.Fields, KeyFields: w.KeyFields, Metadata: w.Metadata,
			QuietKeyFields: w.QuietKeyFields, QuietOnly: w.QuietOnly, Patience: w.Patience.Duration,
		})
	}
	for _, p := range s.Permissions {
		d.Permissions = append(d.Permissions, function.Permission{
			Kind: kube.Kind(p.storedKind), Subresource: p.Subresource, Verbs: p.Verbs, Namespace: p.Namespace, Names: p.Names,
		})
	}
	for _, f := range s.Finalizers {
		d.Finalizers = append(d.Finalizers, function.Finalizer{Kind: kube.Kind(f.storedKind), Name: f.Finalizer})
	}
	return d
}
