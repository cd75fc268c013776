package main

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"k8s.io/client-go/discovery"
)

// describe says what ran, and where. load is the machine's from before the run.
func (c *cluster) describe(load string) (string, error) {
	client, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return "", err
	}
	server, err := client.ServerVersion()
	if err != nil {
		return "", err
	}
	peer, err := buildinfo.ReadFile(c.programs.peer)
	if err != nil {
		return "", err
	}
	var library string
	for _, module := range peer.Deps {
		if module.Path == "sigs.k8s.io/controller-runtime" {
			library = module.Version
		}
	}
	return fmt.Sprintf("Measured on %s, on %d cores (%s, %s/%s) that also ran etcd and kube-apiserver %s, with %s and controller-runtime %s. The load average before the run was %s.",
		time.Now().UTC().Format(time.DateOnly), runtime.NumCPU(), processor(), runtime.GOOS, runtime.GOARCH, server.GitVersion, peer.GoVersion, library, load), nil
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // Not every processor has a name there.
	for line := range strings.Lines(string(info)) {
		if key, name, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(name)
		}
	}
	return "an unnamed processor"
}

func loadAverage() (string, error) {
	averages, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return "", fmt.Errorf("the benchmark needs Linux, whose /proc it reads: %w", err)
	}
	lastMinute, _, _ := strings.Cut(string(averages), " ")
	return lastMinute, nil
}
