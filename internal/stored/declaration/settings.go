package declaration

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
)

// SettingsDigest stands for a function's settings, by variable. With it a command
// can tell whether it has the installed ones, though no Service is there to read.
func SettingsDigest(variables map[string]string) string {
	set := map[string]string{}
	maps.Copy(set, variables)
	maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
	text, _ := json.Marshal(set) // Strings always encode, and keys are sorted.
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}
