package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// podmanKeychain has podman's logins. The default keychain passes over them
// once docker has a configuration, and over any that is for part of a registry.
type podmanKeychain struct{}

func (podmanKeychain) Resolve(repository authn.Resource) (authn.Authenticator, error) {
	scope := repository.String()
	if rest, isHub := strings.CutPrefix(scope, name.DefaultRegistry+"/"); isHub {
		scope = "docker.io/" + rest
	}
	for _, file := range podmanFiles() {
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		}
		if err != nil {
			return nil, err
		}
		var logins struct {
			Auths map[string]authn.AuthConfig `json:"auths"`
		}
		// The decoder's error may quote a password.
		if json.Unmarshal(data, &logins) != nil {
			return nil, fmt.Errorf("%s is damaged: remove it, and log in again", file)
		}
		for key := scope; key != "."; key = path.Dir(key) {
			if login := logins.Auths[key]; login != (authn.AuthConfig{}) {
				return authn.FromConfig(login), nil
			}
		}
	}
	return authn.Anonymous, nil
}

// podmanFiles are in the order of containers-auth.json(5).
func podmanFiles() []string {
	if file := os.Getenv("REGISTRY_AUTH_FILE"); file != "" {
		return []string{file}
	}
	files := []string{fmt.Sprintf("/run/containers/%d/auth.json", os.Getuid())}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		files[0] = filepath.Join(dir, "containers", "auth.json")
	}
	if dir, err := os.UserConfigDir(); err == nil {
		files = append(files, filepath.Join(dir, "containers", "auth.json"))
	}
	return files
}
