package sandbox

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
)

// homes gives the folder that HOME names, and the account's own, which some tools read even if HOME differs.
func homes() []string {
	var folders []string
	if home := os.Getenv("HOME"); home != "" {
		folders = append(folders, home)
	}
	if account, err := user.Current(); err == nil && account.HomeDir != "" {
		folders = append(folders, account.HomeDir)
	}
	return folders
}

// privatePlaces are not shown along with a folder above them.
// A program sees one only as its working directory, or the part of one that it needs.
func privatePlaces() []rule {
	var places []rule
	for _, path := range append(homes(), "/etc", "/home", "/root", "/run", "/var", "/tmp", "/var/tmp", os.TempDir()) {
		places = append(places, rule{path, rankPrivate})
	}
	add := func(folder, prefix string) {
		entries, _ := os.ReadDir(folder) // What the user cannot list, the program does not see.
		for _, entry := range entries {
			// What a link leads to is private or not by its own place.
			if strings.HasPrefix(entry.Name(), prefix) && entry.Type()&os.ModeSymlink == 0 {
				places = append(places, rule{filepath.Join(folder, entry.Name()), rankSettings})
			}
		}
	}
	add(os.TempDir(), "lull-")
	for _, home := range homes() {
		add(home, ".")
	}
	return places
}

// credentials gives the paths that the program never sees, even if an argument or the working directory includes them.
func credentials(args, hide []string) []string {
	kubeconfigs := append(filepath.SplitList(os.Getenv("KUBECONFIG")), hide...)
	for i, arg := range args {
		name, value, hasValue := strings.Cut(arg, "=")
		if name != "--kubeconfig" && name != "-kubeconfig" {
			continue
		}
		if !hasValue && i+1 < len(args) {
			value = args[i+1]
		}
		kubeconfigs = append(kubeconfigs, value)
	}
	paths := []string{"/var/run/secrets", "/run/secrets", "/etc/kubernetes", "/etc/rancher"}
	for _, home := range homes() {
		kubeconfigs = append(kubeconfigs, filepath.Join(home, ".kube/config"))
		for name := range strings.FieldsSeq(`.kube .aws .aws/credentials .aws/config .azure .config/gcloud .config/gh
			.docker .docker/config.json .ssh .gnupg .netrc .git-credentials .vault-token`) {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	for name := range strings.FieldsSeq(`AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE
		AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG AZURE_CONFIG_DIR
		AZURE_FEDERATED_TOKEN_FILE DOCKER_CONFIG REGISTRY_AUTH_FILE SSH_AUTH_SOCK`) {
		if path := os.Getenv(name); path != "" {
			paths = append(paths, path)
		}
	}
	for _, kubeconfig := range kubeconfigs {
		if kubeconfig != "" {
			paths = append(append(paths, kubeconfig), keyFiles(kubeconfig)...)
		}
	}
	return paths
}

// keyFiles are the keys and tokens that a kubeconfig names.
func keyFiles(kubeconfig string) (paths []string) {
	// Reading a pipe would take its content, or wait for ever.
	if info, err := os.Stat(kubeconfig); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil || clientcmd.ResolveLocalPaths(config) != nil {
		return nil // The user cannot use it either.
	}
	for _, auth := range config.AuthInfos {
		paths = append(paths, auth.ClientKey, auth.TokenFile)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}
