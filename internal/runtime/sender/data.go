package sender

import (
	"encoding/json"
	"io"

	"sigs.k8s.io/yaml"
)

// WriteData prints value as indented JSON that is safe for a terminal, or as YAML.
func WriteData(w io.Writer, value any, asYAML bool) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if !asYAML {
		_, err = io.WriteString(w, ASCII(data)+"\n")
		return err
	}
	data, err = yaml.JSONToYAML(data)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
