package overlay

// tree is a JSON object of any kind.
type tree = map[string]any

// at is nil if there is no object at the path.
func at(root tree, path ...string) tree {
	for _, key := range path {
		root, _ = root[key].(tree)
	}
	return root
}

// ensure adds an empty object at key if there is none.
func ensure(parent tree, key string) tree {
	if at(parent, key) == nil {
		parent[key] = tree{}
	}
	return at(parent, key)
}

// itemsOf are the objects in the list at key.
func itemsOf(parent tree, key string) []tree {
	list, _ := parent[key].([]any)
	var items []tree
	for _, item := range list {
		if item, ok := item.(tree); ok {
			items = append(items, item)
		}
	}
	return items
}

// copyFields makes these fields of to as they are in from, absent ones included.
func copyFields(to, from tree, keys ...string) {
	for _, key := range keys {
		delete(to, key)
		if value, ok := from[key]; ok {
			to[key] = value
		}
	}
}

// fill sets the fields that object lacks.
func fill(object, defaults tree) {
	for key, value := range defaults {
		if object[key] == nil && value != nil {
			object[key] = value
		}
	}
}

// keep sets the named fields that object lacks as they were before.
func keep(object, before tree, keys ...string) {
	for _, key := range keys {
		fill(object, tree{key: before[key]})
	}
}
