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

// describeMachine says when and where a run begins.
func describeMachine() (string, error) {
	averages, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return "", fmt.Errorf("the benchmark needs Linux, whose /proc it reads: %w", err)
	}
	lastMinute, _, _ := strings.Cut(string(averages), " ")
	return fmt.Sprintf("Measured %s: %d cores (%s, %s), load %s.",
		time.Now().UTC().Format(time.DateOnly), runtime.NumCPU(), processor(), runtime.GOARCH, lastMinute), nil
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // Not every processor has a name there.
	for line := range strings.Lines(string(info)) {
		key, name, _ := strings.Cut(line, ":")
		if strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(name)
		}
	}
	return "an unnamed processor"
}

// versions says what is compared.
func (c *cluster) versions() (string, error) {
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
	return fmt.Sprintf("With kube-apiserver %s, %s and controller-runtime %s.", server.GitVersion, peer.GoVersion, library), nil
}
