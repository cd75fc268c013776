// Command release packs binaries that are already built into an image or into
// archives. It needs no container engine and no base image, and the same
// binaries always give the same bytes.
package main

import (
	"context"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
)

const defaultName = "lull"

const usage = `usage:
  release image -tag IMAGE [-name PROGRAM] [-version VERSION] [-tarball FILE] BINARIES
  release archives -version VERSION -dir DIR [-include PATHS] BINARIES`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(2)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	tag := flags.String("tag", "", "the image's name")
	name := flags.String("name", defaultName, "the program's file name in the image")
	version := flags.String("version", "unknown", "the version, for labels and file names")
	tarball := flags.String("tarball", "", "write the image to this file, in place of pushing it")
	dir := flags.String("dir", ".", "the folder for the archives")
	include := flags.String("include", "", "further files and folders for each archive, separated by spaces")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	binaries, err := readBinaries(ctx, flags.Args())
	if err != nil {
		return err
	}
	var made string
	switch args[0] {
	case "image":
		made, err = publishImage(ctx, binaries, identity{*name, *version}, *tag, *tarball)
	case "archives":
		made, err = writeArchives(binaries, *version, *dir, strings.Fields(*include))
	default:
		err = errors.New(usage)
	}
	if err == nil {
		_, err = fmt.Fprintln(out, made)
	}
	return err
}

// binary is a static Go program, and the platform that it says it is for.
type binary struct {
	path              string
	os, arch, variant string
	licences          tree
}

func readBinaries(ctx context.Context, paths []string) ([]binary, error) {
	if len(paths) == 0 {
		return nil, errors.New("there is no binary to pack: name at least one platform")
	}
	var binaries []binary
	for _, path := range paths {
		info, err := buildinfo.ReadFile(path)
		if err != nil {
			return nil, err
		}
		settings := map[string]string{}
		for _, setting := range info.Settings {
			settings[setting.Key] = setting.Value
		}
		if settings["CGO_ENABLED"] != "0" {
			return nil, fmt.Errorf("%s may need a C library: build it with CGO_ENABLED=0", path)
		}
		b := binary{path: path, os: settings["GOOS"], arch: settings["GOARCH"]}
		if level, _, _ := strings.Cut(settings["GOARM"], ","); level != "" {
			b.variant = "v" + level
		}
		b.licences, err = licencesOf(ctx, info.Deps)
		if err != nil {
			return nil, err
		}
		binaries = append(binaries, b)
	}
	return binaries, nil
}
