package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// rootCA is put in every namespace by a controller, which a copy of a cluster does not have.
const rootCA = "kube-root-ca.crt"

// mounts gives the files and folders of the container's volumes, by absolute path.
func (b *builder) mounts(ctx context.Context, variables map[string]string) (files map[string][]byte, folders []string, _ error) {
	files = map[string][]byte{}
	mounts := slices.Clone(b.container.VolumeMounts)
	for i := range mounts {
		mounts[i].MountPath = path.Join("/", mounts[i].MountPath)
	}
	// A mount comes after any that it is within, and hides what that one has there.
	slices.SortStableFunc(mounts, func(a, b corev1.VolumeMount) int { return cmp.Compare(a.MountPath, b.MountPath) })
	for _, mount := range mounts {
		content, err := b.volume(ctx, mount.Name)
		part := path.Clean(cmp.Or(mount.SubPath, expand(mount.SubPathExpr, variables)))
		if err == nil && (mount.MountPath == "/" || !filepath.IsLocal(part)) {
			err = errors.New("its mountPath is the root, or its subPath leads out of it")
		}
		if err != nil {
			return nil, nil, fmt.Errorf("volume %q: %w", mount.Name, err)
		}
		maps.DeleteFunc(files, func(file string, _ []byte) bool { return strings.HasPrefix(file+"/", mount.MountPath+"/") })
		if data, isFile := content[part]; isFile {
			files[mount.MountPath] = data
			continue
		}
		folders = appendNew(folders, mount.MountPath)
		for file, data := range content {
			if rest, within := strings.CutPrefix(file, part+"/"); within || part == "." {
				files[path.Join(mount.MountPath, rest)] = data
			}
		}
	}
	return files, folders, nil
}

// volume gives a volume's files, by their clean paths within it.
func (b *builder) volume(ctx context.Context, name string) (map[string][]byte, error) {
	i := slices.IndexFunc(b.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
	if i < 0 {
		return nil, errors.New("it is mounted, but the pod does not have it")
	}
	files := map[string][]byte{}
	for _, projection := range b.projections(b.pod.Spec.Volumes[i]) {
		some, err := b.project(ctx, name, projection)
		if err != nil {
			return nil, err
		}
		for file, data := range some {
			if !filepath.IsLocal(file) || path.Clean(file) == "." {
				return nil, fmt.Errorf("the path %q is not within it", file)
			}
			files[path.Clean(file)] = data
		}
	}
	return files, nil
}

// projections describes any volume as a projected one.
func (b *builder) projections(volume corev1.Volume) []corev1.VolumeProjection {
	switch {
	case volume.Projected != nil:
		return volume.Projected.Sources
	case volume.ConfigMap != nil:
		from := volume.ConfigMap
		return []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: from.LocalObjectReference, Items: from.Items, Optional: from.Optional,
		}}}
	case volume.Secret != nil:
		from := volume.Secret
		return []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: from.SecretName}, Items: from.Items, Optional: from.Optional,
		}}}
	case volume.DownwardAPI != nil:
		return []corev1.VolumeProjection{{DownwardAPI: &corev1.DownwardAPIProjection{Items: volume.DownwardAPI.Items}}}
	case volume.EmptyDir == nil && volume.VolumeSource != (corev1.VolumeSource{}):
		b.note("The volume %q was an empty folder, since only a cluster can mount its type.", volume.Name)
	}
	return nil
}

func (b *builder) project(ctx context.Context, volume string, from corev1.VolumeProjection) (map[string][]byte, error) {
	switch {
	case from.ConfigMap != nil:
		return b.keyFiles(ctx, volume, source{name: from.ConfigMap.Name, binary: true}, from.ConfigMap.Items, ptr.Deref(from.ConfigMap.Optional, false))
	case from.Secret != nil:
		return b.keyFiles(ctx, volume, source{secret: true, name: from.Secret.Name}, from.Secret.Items, ptr.Deref(from.Secret.Optional, false))
	case from.DownwardAPI != nil:
		return b.fieldFiles(from.DownwardAPI.Items)
	case from.ServiceAccountToken != nil:
		b.note("The token in the volume %q was not a real one.", volume)
		return map[string][]byte{from.ServiceAccountToken.Path: []byte("lull-plan")}, nil
	case from != (corev1.VolumeProjection{}):
		b.note("The volume %q lacked the certificates that only a cluster can issue.", volume)
	}
	return nil, nil
}

func (b *builder) keyFiles(ctx context.Context, volume string, from source, items []corev1.KeyToPath, optional bool) (map[string][]byte, error) {
	data, err := b.data(ctx, from)
	if err != nil {
		return nil, err
	}
	// A Secret is often issued after the manifests are applied, as by cert-manager.
	comesLater := from.secret || from.name == rootCA
	switch {
	case data == nil && optional:
		return nil, nil
	case data == nil && comesLater:
		b.note("The volume %q had no files from %s, which does not exist yet.", volume, from)
		return nil, nil
	case data == nil:
		return nil, b.missing(from)
	case len(items) == 0:
		return data, nil
	}
	files := map[string][]byte{}
	for _, item := range items {
		value, found := data[item.Key]
		switch {
		case found:
			files[item.Path] = value
		case optional:
		case comesLater:
			b.note("The volume %q lacked %q, since %s has no key %q yet.", volume, item.Path, from, item.Key)
		default:
			return nil, missingKey(from, item.Key)
		}
	}
	return files, nil
}

func (b *builder) fieldFiles(items []corev1.DownwardAPIVolumeFile) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, item := range items {
		value, err := "", errors.New("it names no field")
		if item.FieldRef != nil {
			value, err = podField(b.pod, item.FieldRef.FieldPath)
		} else if item.ResourceFieldRef != nil {
			value, err = b.resourceField(item.ResourceFieldRef)
		}
		if err != nil {
			return nil, fmt.Errorf("file %q: %w", item.Path, err)
		}
		files[item.Path] = []byte(value)
	}
	return files, nil
}
