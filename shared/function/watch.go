package function

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/shared/kube"
)

// Action is what a source saw happen. An object that starts or stops matching
// a selector is added or deleted, though it lives on.
type Action string

// The actions, as event types spell them.
const (
	Add    Action = "add"
	Update Action = "update"
	Delete Action = "delete"
)

// AnyChange is the one of a watch's Fields that makes every update matter, the
// function's own writes included.
const AnyChange = "metadata.resourceVersion"

// Watch says which changes should wake a function, and which keys they concern.
// It limits only what sources send: an event of this kind that arrives anyway
// is mapped to its keys, whatever its action or labels.
type Watch struct {
	Kind kube.Kind
	// Namespaces and Names, if set, are the only ones that give keys.
	Namespaces, Names []string
	// Selector is a label selector, in kubectl's syntax.
	Selector string
	// On lists the actions that wake the function.
	On []Action

	// Fields are the paths whose changes matter, such as "spec",
	// "metadata.labels[a.io/b]", "status.conditions[type=Ready].status" or
	// "spec.items[*].uid". The quiet source sends an update when one of them
	// changes, whatever On says, and at no other time. With paths under
	// metadata alone, it never reads the rest of the object. A path that the kind
	// cannot have is refused.
	Fields []string
	// FieldSelector narrows the quiet source's watch. Stock sources have none.
	FieldSelector string
	// OwnedBy narrows the quiet source's watch to objects with an owner of this
	// kind, in any version. It implies Metadata.
	OwnedBy kube.Kind
	// Metadata makes events carry the object's labels and owner references, and a
	// change to them count as one to Fields. A stock source then sends whole
	// objects, but never a Secret.
	Metadata bool
	// QuietOnly leaves the watch out where a stock source would be too noisy.
	QuietOnly bool
	// Patience is how long the events can wait. The quiet source merges them, and
	// sends them when the function is woken for another reason or the time is up.
	Patience time.Duration

	// KeyFields are the paths of fields that name another object, such as
	// "spec.nodeName", for Keys. They make a stock source send whole objects.
	KeyFields []string
	// QuietKeyFields has only the quiet source send the KeyFields. Stock sources
	// then send references, and Keys must cope without the fields.
	QuietKeyFields bool
	// Keys maps an event to keys, and may read the cluster. It defaults to the
	// object's name, or to namespace/name for a namespaced kind. With OwnedBy it
	// defaults to the keys of those owners, and may need get on the kind.
	Keys KeyFunc
}

// KeyFunc maps the subject of an event to keys, which may include [AllKeys].
type KeyFunc func(ctx context.Context, pass *Pass, subject Subject) ([]string, error)

// AllKeys is the key that stands for a whole sweep.
const AllKeys = "*"

// Subject is the object that an event names. Its values are well-formed names,
// and may be out of date or made up.
type Subject struct {
	Namespace, Name string
	// Fields holds, by path, the watch's KeyFields that the event carried.
	Fields map[string]string
	// Labels and Owners are for a watch with Metadata or OwnedBy, and are unchecked
	// text. Labels is nil if the event carried neither. When they have changed,
	// Keys is called with the former ones too.
	Labels map[string]string
	Owners []metav1.OwnerReference
}

func (w Watch) validate() error {
	if len(w.On) == 0 && len(w.Fields) == 0 {
		return errors.New("it has neither On nor Fields, so nothing would wake the function")
	}
	if slices.Contains(w.On, Update) && len(w.Fields) == 0 {
		return errors.New("it wakes on updates, so it must list the Fields that matter")
	}
	if _, err := labels.Parse(w.Selector); err != nil {
		return fmt.Errorf("label selector %q: %w", w.Selector, err)
	}
	if _, err := fields.ParseSelector(w.FieldSelector); err != nil {
		return fmt.Errorf("field selector %q: %w", w.FieldSelector, err)
	}
	for _, namespace := range w.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("%q cannot be the name of a namespace", namespace)
		}
	}
	for _, text := range slices.Concat(w.Fields, w.KeyFields) {
		path, err := fieldpath.Parse(text)
		if err != nil {
			return err
		}
		if path.IsPlural() && slices.Contains(w.KeyFields, text) {
			return fmt.Errorf("key field %q has [*], but a key field names one object", text)
		}
	}
	return nil
}
