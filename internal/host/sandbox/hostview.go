package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// systemPatterns are what programs need of a system. Most of /etc is left out, since it has keys.
const systemPatterns = `/usr /bin /sbin /lib /lib32 /lib64 /opt /nix/store /home/linuxbrew/.linuxbrew
	/etc/ld.so.* /etc/ld-musl* /etc/alternatives /etc/passwd /etc/group /etc/localtime /etc/timezone /etc/os-release
	/etc/services /etc/protocols /etc/mime.types /etc/java* /etc/python* /etc/perl /etc/crypto-policies
	/etc/ssl/certs /etc/ssl/*.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/pki/ca-trust /etc/pki/java
	/etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf /var/lib/ca-certificates`

// A rule shows or hides a path. The longest path wins, and then the highest rank.
type rule struct {
	path string
	rank rank
}

type rank int

const (
	rankNamedFolder      rank = iota // shows a folder that an argument names
	rankSettings                     // hides a dotted entry of the home, or a temporary one of lull's
	rankNeeded                       // shows the system, the program, or a file that an argument names
	rankPrivate                      // hides the home, or a place that all programs share
	rankWorkingDirectory             // shows it
)

// hostView is what a program with no image sees of this machine, each thing at its own path.
func hostView(dir string, programs, args, hide []string) (tree, error) {
	host, view := tree{&node{Kind: kindHostFolder, Source: "/"}}, newTree("")
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return dir + "/" + path
	}
	rules := []rule{{dir, rankWorkingDirectory}}
	var links []string
	need := func(path string, r rank) {
		if resolved, via, err := host.resolve(absolute(path)); err == nil && host.at(resolved) != nil {
			rules, links = append(rules, rule{resolved, r}), append(links, via...)
		}
	}
	for pattern := range strings.FieldsSeq(systemPatterns) {
		matches, _ := filepath.Glob(pattern) // The patterns are sound.
		for _, path := range matches {
			need(path, rankNeeded)
		}
	}
	for _, program := range programs {
		resolved, via, _ := host.resolve(program)
		for _, path := range append(via, program, resolved) {
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				for _, part := range installation(path) {
					need(part, rankNeeded)
				}
			}
		}
	}
	for _, path := range namedPaths(args) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			need(path, rankNamedFolder)
		} else {
			need(path, rankNeeded)
		}
	}
	for _, place := range privatePlaces() {
		if resolved, _, err := host.resolve(absolute(place.path)); err == nil {
			rules = append(rules, rule{resolved, place.rank})
		}
	}

	slices.SortFunc(rules, func(a, b rule) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), cmp.Compare(a.rank, b.rank))
	})
	show := func(path string) {
		if n := hostNode(path); n != nil && view.at(path) == nil {
			_ = view.put(path, n) // Only the root is refused, and that is never shown.
		}
	}
	for _, r := range rules {
		if r.rank == rankSettings || r.rank == rankPrivate {
			view.remove(r.path)
		} else {
			show(r.path)
		}
	}
	for _, link := range links {
		show(link)
	}
	for _, path := range credentials(args, hide) {
		if resolved, _, err := host.resolve(absolute(path)); err == nil {
			view.remove(resolved)
		}
	}
	if resolved, _, _ := view.resolve(programs[0]); view.at(resolved) == nil {
		return tree{}, fmt.Errorf("the program %q lies among your credentials, which it may not see: move it", programs[0])
	}
	return view, nil
}

// installation gives a program and the folders that it needs, such as its virtual environment or its libraries.
func installation(program string) []string {
	bin := filepath.Dir(program)
	prefix := filepath.Dir(bin)
	has := func(name string) bool { return hostNode(filepath.Join(prefix, name)) != nil }
	switch name := filepath.Base(bin); {
	case name == "shims": // A version manager, such as pyenv.
		return []string{program, prefix}
	case name != "bin":
		return []string{program}
	case has("pyvenv.cfg"):
		paths := []string{program, prefix}
		config, _ := os.ReadFile(filepath.Join(prefix, "pyvenv.cfg"))
		for line := range strings.Lines(string(config)) {
			if key, base, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "home" {
				base = strings.TrimSpace(base)
				paths = append(paths, base, filepath.Join(base, "../lib"))
			}
		}
		return paths
	case has("conda-meta"), has("release") && has("lib/modules"): // The second is a Java runtime.
		return []string{program, prefix}
	default:
		return []string{program, prefix + "/lib", prefix + "/lib64", prefix + "/libexec"}
	}
}

// namedPaths gives whatever in args may be a path. A script comes with its folder, from which it imports.
func namedPaths(args []string) []string {
	var paths []string
	for _, arg := range args {
		_, value, _ := strings.Cut(arg, "=")
		parts := strings.FieldsFunc(arg, func(r rune) bool { return r == '=' || r == ',' || r == ':' })
		for _, path := range append(parts, arg, value) {
			if path != "" {
				paths = append(paths, path)
			}
		}
		if slices.Contains([]string{".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".jar", ".dll"}, filepath.Ext(arg)) && hostNode(arg) != nil {
			paths = append(paths, filepath.Dir(arg))
		}
	}
	return paths
}
