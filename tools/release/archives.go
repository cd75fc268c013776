package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// writeArchives writes one archive per binary, each of which unpacks into a
// folder of its own name, and returns the path of their checksums.
func writeArchives(binaries []binary, version, dir string, include []string) (string, error) {
	if version == "" || strings.ContainsAny(version, "/\\ \t\n") {
		return "", fmt.Errorf("the version %q cannot be part of a file's name", version)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	var checksums []byte
	for _, program := range binaries {
		folder := fmt.Sprintf("lull_%s_%s_%s%s", version, program.os, program.arch, program.variant)
		archive, err := archiveOf(folder, program, include)
		if err != nil {
			return "", err
		}
		if err := os.WriteFile(filepath.Join(dir, folder+".tar.gz"), archive, 0o644); err != nil {
			return "", err
		}
		checksums = fmt.Appendf(checksums, "%x  %s.tar.gz\n", sha256.Sum256(archive), folder)
	}
	path := filepath.Join(dir, "checksums.txt")
	return path, os.WriteFile(path, checksums, 0o644)
}

func archiveOf(folder string, program binary, include []string) ([]byte, error) {
	files := tree{}
	files.addLicences(folder+"/licenses", program)
	if err := files.addProgram(folder+"/lull", program); err != nil {
		return nil, err
	}
	for _, path := range include {
		if err := files.add(folder, os.DirFS("."), path); err != nil {
			return nil, err
		}
	}
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	err := errors.Join(files.writeTar(compressor), compressor.Close())
	return archive.Bytes(), err
}
