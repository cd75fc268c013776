package kindschema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/fieldpath"
)

// Check refuses the first of the paths that [fieldpath.Path.Select] could follow
// in no object of the schema, and names the nearest field.
func (s *Schema) Check(paths ...string) error {
	for _, text := range paths {
		path, err := fieldpath.Parse(text)
		if err != nil {
			return err
		}
		if end, key, stuck := (place{schema: s}).follow(path); stuck {
			return fmt.Errorf("the kind has no field %.120q: the nearest field is %s", text, s.nearest(end, key, path))
		}
	}
	return nil
}

// LeavesMetadata reports whether it takes the kind's own schema to check the paths.
func LeavesMetadata(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return path != "metadata" && !strings.HasPrefix(path, "metadata.") })
}

// place is a part of a schema, and its path.
type place struct {
	schema *Schema
	path   string
}

func (p place) field(key string) place {
	return place{p.schema.Properties[key], fieldpath.Join(p.path, key)}
}

func (p place) item() place { return place{p.schema.Items, p.path + "[*]"} }

func (p place) keys() []string { return slices.Sorted(maps.Keys(p.schema.Properties)) }

// follow gives the place where a path is stuck, and the key, if any, that is not there.
func (p place) follow(path fieldpath.Path) (end place, key string, stuck bool) {
	if p.schema == nil || len(path) == 0 {
		return p, "", false
	}
	if p.schema.Embedded {
		p.schema = p.schema.asObject()
	}
	step := path[0]
	_, isField := p.schema.Properties[step.Key]
	switch {
	case p.schema.Type == "array":
		return p.item().followInItem(path)
	case isField:
		return p.field(step.Key).follow(path[1:])
	case p.schema.Open:
		return p, "", false
	case p.schema.Values != nil && step.Key != "":
		return place{p.schema.Values, fieldpath.Join(p.path, step.Key)}.follow(path[1:])
	}
	return p, step.Key, true
}

func (p place) followInItem(path fieldpath.Path) (end place, key string, stuck bool) {
	step := path[0]
	if step.Where != "" {
		if end, key, stuck = p.follow(fieldpath.Path{{Key: step.Where}}); stuck {
			return end, key, true
		}
	}
	namesField := strings.Trim(step.Key, "0123456789") != "" && (p.schema == nil || p.schema.Type == "object" || p.schema.Open)
	if namesField {
		return p.follow(path)
	}
	return p.follow(path[1:])
}

// nearest prefers a slip of the pen, then a field of the same name elsewhere.
func (s *Schema) nearest(end place, key string, path fieldpath.Path) string {
	if key == "" || len(end.keys()) == 0 {
		return end.path
	}
	remoteness := func(name string) int { return distance(strings.ToLower(name), strings.ToLower(key)) }
	closest := slices.MinFunc(end.keys(), func(a, b string) int { return remoteness(a) - remoteness(b) })
	if remoteness(closest) <= max(1, len(key)/4) {
		return end.field(closest).path
	}
	for _, name := range []string{key, path[len(path)-1].Key} {
		if found := s.search(name); found != "" {
			return found
		}
	}
	for _, name := range end.keys() {
		if strings.Contains(strings.ToLower(key), strings.ToLower(name)) {
			return end.field(name).path
		}
	}
	return end.field(closest).path
}

// search gives the shortest path to a field of this name, or none.
func (s *Schema) search(name string) string {
	seen := map[*Schema]bool{nil: true}
	for queue := []place{{schema: s}}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if seen[at.schema] {
			continue
		}
		seen[at.schema] = true
		if _, found := at.schema.Properties[name]; found {
			return at.field(name).path
		}
		queue = append(queue, at.item())
		for _, key := range at.keys() {
			queue = append(queue, at.field(key))
		}
	}
	return ""
}

// distance counts the edits from one word to another.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
