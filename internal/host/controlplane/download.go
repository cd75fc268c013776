package controlplane

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

// The Kubernetes project publishes both programs for envtest, with the releases of controller-tools.
const (
	envtestVersion = "v1.36.2"
	envtestName    = "envtest-" + envtestVersion + "-" + platform
	envtestURL     = "https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-" + envtestVersion + "/" + envtestName + ".tar.gz"

	maxArchiveBytes = 512 << 20
)

// archive is a .tar.gz that holds both programs.
type archive struct {
	url string
	// sha512 is empty if there is no archive for this platform.
	sha512 string
	// patience is the longest wait for the next bytes.
	patience time.Duration
}

// envtestArchive has the checksums of controller-tools' envtest-releases.yaml.
func envtestArchive() archive {
	checksums := map[string]string{
		"darwin-amd64": "b4fe9f973cd1992e3880f8b230ed32c0c243b83371591e3e3315f4404df2cdbef8ee94eeb9bb245b7e5feb987d5c4a76c43e0877654ab73f00d7bbc2b9984514",
		"darwin-arm64": "9278f9e5af556b2f1f2d139769c1f0d717c7b4426917fdebdba898bcb725a916e4910d6160886194ff9be9589ea7c5c32c2b8ae0754703874b7c8ba8ddfc41ce",
		"linux-amd64":  "ea743186c8a799f5cf8faf16969f86189d003cb7d130e0ac4b58789f1e5748dcf30ebe91c837a10d5ac415383da3e10b9e64d65785c938c23e739781cfb76f08",
		"linux-arm64":  "2d72ee985a8e262a3c57dc9f7f0fd891f6a8c7bf7ebaa2db6dc6d8eac8ae28181afe51c1f368b67756cdb40b10de9b205609e1726e5f27f7c6d824dd9c6649ac",
	}
	return archive{url: envtestURL, sha512: checksums[platform], patience: 15 * time.Second}
}

// download unpacks nothing until the whole archive has matched its checksum.
func (a archive) download(ctx context.Context, dir string, progress io.Writer) error {
	fmt.Fprintf(progress, "Downloading kube-apiserver %s and etcd into %s. This happens once.\n", envtestVersion, dir)
	if a.sha512 == "" {
		return fmt.Errorf("lull knows of no download for %s", platform)
	}
	work := dir + ".part"
	if err := os.MkdirAll(filepath.Join(work, "bin"), 0o750); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	file, err := os.Create(filepath.Join(work, "archive"))
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha512.New()
	if err := a.fetch(ctx, io.MultiWriter(file, sum), progress); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != a.sha512 {
		return fmt.Errorf("what came from %s does not match its pinned checksum", a.url)
	}
	if err := unpack(io.NewSectionReader(file, 0, maxArchiveBytes), filepath.Join(work, "bin")); err != nil {
		return fmt.Errorf("unpack %s: %w", a.url, err)
	}
	return moveInto(dir, filepath.Join(work, "bin"))
}

func (a archive) fetch(ctx context.Context, into, progress io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(a.patience, func() { cancel(fmt.Errorf("nothing arrived for %s", a.patience)) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %d %s", a.url, response.StatusCode, http.StatusText(response.StatusCode))
	}
	bar := newBar(progress, response.ContentLength)
	defer bar.end()
	arrived := writerFunc(func(chunk []byte) {
		stall.Reset(a.patience)
		bar.add(len(chunk))
	})
	_, err = io.Copy(io.MultiWriter(into, arrived), io.LimitReader(response.Body, maxArchiveBytes))
	return err
}

type writerFunc func([]byte)

func (w writerFunc) Write(chunk []byte) (int, error) {
	w(chunk)
	return len(chunk), nil
}

// unpack writes the two programs to dir, and nothing else that the archive holds.
func unpack(archive io.Reader, dir string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return checkBinaries(dir)
		}
		if err != nil {
			return err
		}
		if i := slices.Index(programs, path.Base(header.Name)); i >= 0 && header.Typeflag == tar.TypeReg {
			if err := writeProgram(filepath.Join(dir, programs[i]), files); err != nil {
				return err
			}
		}
	}
}

func writeProgram(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o700) //nolint:gosec // It must be executable.
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
