package deadletter

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// StoreName is the ConfigMap that holds the letters.
const StoreName = "lull-" + Name

const (
	// MaxLetters and maxBytes keep the store within a ConfigMap's 1 MiB.
	MaxLetters = 500
	maxBytes   = 800 << 10

	version       = "1"
	versionKey    = "version"
	overflowedKey = "overflowed"
	letterPrefix  = "letter."
	maxAttempts   = 10
)

// Contents are a store's letters, oldest first.
type Contents struct {
	Letters []Letter `json:"letters"`
	// Overflowed counts the failures that found the store full. Only a sweep
	// makes up for those.
	Overflowed int `json:"overflowed"`
}

// Store is the ConfigMap. Its manifest has no data, so a GitOps tool has
// nothing to revert.
type Store struct {
	Cluster   *kube.Cluster
	Namespace string

	// mu spares one process's writers from conflicting with each other.
	mu sync.Mutex
	// reviews take turns, so that each finds only the letters that the last one left.
	reviews sync.Mutex
}

// Read lists the letters. A store that was never installed is empty.
func (s *Store) Read(ctx context.Context) (Contents, error) {
	contents := Contents{Letters: []Letter{}}
	stored, err := s.get(ctx)
	if stored == nil {
		return contents, err
	}
	contents.Overflowed, _ = strconv.Atoi(stored.Data[overflowedKey]) // Absent means none.
	for key, text := range stored.Data {
		if entry, isLetter := strings.CutPrefix(key, letterPrefix); isLetter {
			letter := Letter{Entry: entry}
			if err := json.Unmarshal([]byte(text), &letter); err != nil {
				return contents, fmt.Errorf("ConfigMap %s/%s: %s is garbled: remove that key: %w", s.Namespace, StoreName, key, err)
			}
			contents.Letters = append(contents.Letters, letter)
		}
	}
	slices.SortFunc(contents.Letters, func(a, b Letter) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Entry, b.Entry)) })
	return contents, nil
}

// Add keeps each letter in place of any earlier one for the same work, or counts
// it as overflow.
func (s *Store) Add(ctx context.Context, letters ...Letter) error {
	return s.update(ctx, func(data map[string]string) {
		keyOfWork := map[string]string{}
		count, size := 0, 0
		for key, text := range data {
			size += len(text)
			if strings.HasPrefix(key, letterPrefix) {
				count++
				keyOfWork[decode(text).work()] = key
			}
		}
		for _, letter := range letters {
			key, replaces := keyOfWork[letter.work()]
			if !replaces && (count >= MaxLetters || size >= maxBytes) {
				addOverflow(data, 1)
				continue
			}
			if !replaces {
				count++
				key = freeKey(data, letter)
			}
			letter.Entry, letter.Count = "", decode(data[key]).Count+1
			encoded, _ := json.Marshal(letter) // Plain fields always encode.
			size += len(encoded) - len(data[key])
			data[key] = string(encoded)
		}
	})
}

func freeKey(data map[string]string, letter Letter) string {
	key := letterPrefix + cmp.Or(letter.Entry, letter.usualEntry())
	if _, taken := data[key]; taken {
		return letterPrefix + entryOf(letter.work())
	}
	return key
}

func addOverflow(data map[string]string, count int) {
	overflowed, _ := strconv.Atoi(data[overflowedKey]) // Absent means none.
	data[overflowedKey] = strconv.Itoa(overflowed + count)
	if overflowed+count <= 0 {
		delete(data, overflowedKey)
	}
}

// Remove drops letters, except those whose key has failed again since they
// were read.
func (s *Store) Remove(ctx context.Context, letters ...Letter) error {
	return s.update(ctx, func(data map[string]string) {
		for _, letter := range letters {
			if stored := decode(data[letterPrefix+letter.Entry]); stored.Count == letter.Count && stored.EventID == letter.EventID {
				delete(data, letterPrefix+letter.Entry)
			}
		}
	})
}

// ClearOverflow takes count off the overflow, once sweeps have made up for it.
func (s *Store) ClearOverflow(ctx context.Context, count int) error {
	return s.update(ctx, func(data map[string]string) { addOverflow(data, -count) })
}

// decode gives the zero Letter for one that is absent or garbled.
func decode(text string) (letter Letter) {
	if json.Unmarshal([]byte(text), &letter) != nil {
		return Letter{}
	}
	return letter
}

func (s *Store) get(ctx context.Context) (*corev1.ConfigMap, error) {
	stored, err := kube.ConfigMaps.Get(ctx, s.Cluster.NewClient(kube.Plan), s.Namespace, StoreName)
	if stored != nil && cmp.Or(stored.Data[versionKey], version) != version {
		return nil, fmt.Errorf("ConfigMap %s/%s has format %.20q, and this release reads %s: use the newer lull",
			s.Namespace, StoreName, stored.Data[versionKey], version)
	}
	return stored, err
}

func (s *Store) update(ctx context.Context, edit func(data map[string]string)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return function.Converge(maxAttempts, func() error {
		stored, err := s.get(ctx)
		if stored == nil {
			return cmp.Or(err, fmt.Errorf("there is no ConfigMap %s/%s: apply lull's base manifests", s.Namespace, StoreName))
		}
		wanted := stored.DeepCopy()
		if wanted.Data == nil {
			wanted.Data = map[string]string{}
		}
		wanted.Data[versionKey] = version
		edit(wanted.Data)
		_, err = kube.ConfigMaps.Patch(ctx, s.Cluster.NewClient(kube.Apply), stored, wanted, kube.Edit{})
		return err
	})
}
