package guard

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/base/redact"
)

// secretsIn gives the paths, within decoded JSON, of likely secrets: the value
// of a variable, header or flag that is named like one, and text such as a URL
// with a password.
func secretsIn(path string, value any) []string {
	var found []string
	switch value := value.(type) {
	case string:
		if redact.Text(value) != value {
			found = append(found, path)
		}
	case map[string]any:
		name, _ := value["name"].(string)
		if literal, _ := value["value"].(string); literal != "" && namesSecret(name) {
			return []string{path + ".value"}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, secretsIn(fieldpath.Join(path, key), value[key])...)
		}
	case []any:
		previous := ""
		for i, item := range value {
			text, isText := item.(string)
			if isText && !strings.HasPrefix(text, "-") && isSecretFlag(previous) {
				found = append(found, path+label(i, item))
			} else {
				found = append(found, secretsIn(path+label(i, item), item)...)
			}
			previous = text
		}
	}
	return found
}

func label(index int, item any) string {
	fields, _ := item.(map[string]any)
	if name, named := fields["name"].(string); named {
		return "[name=" + name + "]"
	}
	return fmt.Sprintf("[%d]", index)
}

// isSecretFlag recognises a flag whose value is the next argument.
func isSecretFlag(argument string) bool {
	return strings.HasPrefix(argument, "-") && !strings.Contains(argument, "=") && namesSecret(argument)
}

// namesSecret lets pass names such as TOKEN_FILE, which only point at one.
func namesSecret(name string) bool {
	name = strings.NewReplacer(".", "_", "-", "_").Replace(strings.ToLower(name))
	return redact.Path(name) && !slices.ContainsFunc([]string{"_file", "_path", "_dir", "_name", "_namespace"}, func(suffix string) bool {
		return strings.HasSuffix(name, suffix)
	})
}
