package knfunc

import (
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/manifests"
)

const moduleNotice = "# The Service that `kn func deploy` makes. Keep its mode and settings as in lull.yaml.\n"

// buildEnvs let the go command raise the versions that func's scaffolding pins,
// which are older than ours. func's builders do not tidy.
func buildEnvs() []Env { return []Env{{"GOFLAGS", "-mod=mod"}} }

// ModuleFile is the func.yaml at the root of a module whose install has one function.
func ModuleFile(install *config.Install) ([]byte, error) {
	folders, err := manifests.Render(install)
	if err != nil {
		return nil, err
	}
	file, err := fromService(serviceOf(manifests.Objects(folders...), install.Selected[0].Name))
	if err != nil {
		return nil, err
	}
	file.Build.Envs = buildEnvs()
	return file.encode(moduleNotice)
}
