package release

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// variables are the container's own. The image's are not among them, and so $(NAME) does not see those.
func (b *builder) variables(ctx context.Context) (map[string]string, error) {
	variables := map[string]string{}
	for _, all := range b.container.EnvFrom {
		var from source
		var optional *bool
		switch {
		case all.ConfigMapRef != nil:
			from, optional = source{name: all.ConfigMapRef.Name}, all.ConfigMapRef.Optional
		case all.SecretRef != nil:
			from, optional = source{secret: true, name: all.SecretRef.Name}, all.SecretRef.Optional
		default:
			return nil, errors.New("envFrom names neither a ConfigMap nor a Secret")
		}
		data, err := b.data(ctx, from)
		if err == nil && data == nil && !ptr.Deref(optional, false) {
			err = b.missing(from)
		}
		if err != nil {
			return nil, fmt.Errorf("envFrom: %w", err)
		}
		for key, value := range data {
			variables[all.Prefix+key] = string(value)
		}
	}
	for _, variable := range b.container.Env {
		if variable.Value != "" || variable.ValueFrom == nil {
			variables[variable.Name] = expand(variable.Value, variables)
			continue
		}
		value, set, err := b.valueFrom(ctx, variable.ValueFrom)
		if err != nil {
			return nil, fmt.Errorf("variable %q: %w", variable.Name, err)
		}
		if set {
			variables[variable.Name] = value
		}
	}
	for name, value := range variables {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, fmt.Errorf("%q is not a variable's name", name)
		}
		if strings.ContainsRune(value, 0) {
			return nil, fmt.Errorf("variable %q holds a zero byte, which no process can be given", name)
		}
	}
	return variables, nil
}

func (b *builder) valueFrom(ctx context.Context, from *corev1.EnvVarSource) (value string, set bool, err error) {
	switch {
	case from.ConfigMapKeyRef != nil:
		ref := from.ConfigMapKeyRef
		return b.key(ctx, source{name: ref.Name}, ref.Key, ptr.Deref(ref.Optional, false))
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		return b.key(ctx, source{secret: true, name: ref.Name}, ref.Key, ptr.Deref(ref.Optional, false))
	case from.FieldRef != nil:
		value, err = podField(b.pod, from.FieldRef.FieldPath)
	case from.ResourceFieldRef != nil:
		value, err = b.resourceField(from.ResourceFieldRef)
	case from.FileKeyRef != nil && ptr.Deref(from.FileKeyRef.Optional, false):
		return "", false, nil
	case from.FileKeyRef != nil:
		err = errors.New("it comes from a file that an init container writes, and those are not run")
	default:
		err = errors.New("its valueFrom names no source")
	}
	return value, true, err
}

func (b *builder) key(ctx context.Context, from source, key string, optional bool) (value string, set bool, _ error) {
	data, err := b.data(ctx, from)
	found, set := data[key]
	switch {
	case err != nil || set || optional:
		return string(found), set, err
	case data == nil:
		return "", false, b.missing(from)
	}
	return "", false, missingKey(from, key)
}

// expand replaces $(NAME) if it is defined, and $$ with $. What it puts in is not expanded again.
func expand(text string, variables map[string]string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		end := strings.IndexByte(after, ')')
		if !strings.HasPrefix(after, "(") || end < 0 {
			out.WriteByte('$')
			text = strings.TrimPrefix(after, "$")
			continue
		}
		value, defined := variables[after[1:end]]
		if !defined {
			value = "$" + after[:end+1]
		}
		out.WriteString(value)
		text = after[end+1:]
	}
}

func expandAll(texts []string, variables map[string]string) []string {
	var expanded []string
	for _, text := range texts {
		expanded = append(expanded, expand(text, variables))
	}
	return expanded
}
