package sandbox

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Executable is the file on this machine that Command[0] names.
// It is empty if that is one of Files, in a Root.
func (p Program) Executable() (string, error) {
	if p.Root != "" {
		_, file, err := p.findInImage()
		return file, err
	}
	if len(p.Command) == 0 {
		return "", errors.New("there is no command to run")
	}
	name := p.Command[0]
	file, err := exec.LookPath(name)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("the program %q is missing: it is not in PATH", name)
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("the program %q is missing", name)
	case err != nil:
		return "", fmt.Errorf("the program %q is not executable: %w", name, errors.Unwrap(err))
	}
	if !filepath.IsAbs(file) {
		dir, err := workingDirectory()
		if err != nil {
			return "", err
		}
		file = filepath.Join(dir, file)
	}
	return file, checkPlatform(name, file)
}

// findInImage returns the program's path in the sandbox, and on this machine.
func (p Program) findInImage() (path, file string, _ error) {
	if len(p.Command) == 0 {
		return "", "", errors.New("there is no command to run")
	}
	t, err := p.image()
	if err == nil {
		err = p.place(t)
	}
	if err != nil {
		return "", "", err
	}
	name, folders := p.Command[0], []string{""}
	if !strings.Contains(name, "/") {
		folders = filepath.SplitList(cmp.Or(p.Env["PATH"], standardPath))
	}
	problem := "is missing from the image"
	for _, folder := range folders {
		if path = filepath.Join(folder, name); !filepath.IsAbs(path) {
			path = filepath.Join("/", p.Dir, path)
		}
		resolved, _, err := t.resolve(path)
		if err != nil {
			return "", "", err
		}
		switch n := t.at(resolved); {
		case n == nil:
		case n.Kind == kindFile:
			return path, "", nil
		case n.Kind == kindHostFile && unix.Access(n.Source, unix.X_OK) == nil:
			return path, n.Source, checkPlatform(name, n.Source)
		default:
			problem = "is not executable"
		}
	}
	return "", "", fmt.Errorf("the program %q %s", name, problem)
}

func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

// head is the start of a file, or as much as can be read.
func head(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, 256))
	return data
}

func checkPlatform(name, file string) error {
	here := runtime.GOOS + "/" + runtime.GOARCH
	if built := platform(head(file)); built != "" && built != here && built != runtime.GOOS {
		return fmt.Errorf("the program %q is for another platform: it was built for %s, and this machine is %s", name, built, here)
	}
	return nil
}

// platform is what an executable's header says, or empty. A Mac runs both its architectures.
func platform(header []byte) string {
	switch {
	case bytes.HasPrefix(header, []byte("\xcf\xfa\xed\xfe")), bytes.HasPrefix(header, []byte("\xca\xfe\xba\xbe")):
		return "darwin"
	case bytes.HasPrefix(header, []byte("MZ")):
		return "windows"
	case !bytes.HasPrefix(header, []byte("\x7fELF")) || len(header) < 20:
		return ""
	}
	machine := binary.LittleEndian.Uint16(header[18:])
	if header[5] == 2 {
		machine = binary.BigEndian.Uint16(header[18:])
	}
	names := map[uint16]string{3: "386", 21: "ppc64le", 22: "s390x", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64"}
	return "linux/" + cmp.Or(names[machine], "unknown")
}

// interpreters gives the executable, and then each interpreter that a #! line names, in turn.
func interpreters(executable string) []string {
	programs := []string{executable}
	for range 4 {
		line, _, _ := strings.Cut(string(head(programs[len(programs)-1])), "\n")
		line, isScript := strings.CutPrefix(line, "#!")
		if !isScript {
			break
		}
		for word := range strings.FieldsSeq(line) {
			if filepath.Base(word) == "env" || strings.HasPrefix(word, "-") || strings.Contains(word, "=") {
				continue
			}
			if path, err := exec.LookPath(word); err == nil && filepath.IsAbs(path) {
				programs = append(programs, path)
			}
			break
		}
	}
	return programs
}
