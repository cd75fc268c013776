package child

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// status reads a stat file: the state, parent and group come first, and from the twelfth field on four times.
func status(dir string) []string {
	stat, _ := os.ReadFile(dir + "/stat") // It may have ended.
	if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) >= 15 {
		return fields
	}
	return nil
}

// members gives the folders of a group's processes, with their status.
func members(group int) map[string][]string {
	found := map[string][]string{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err != nil || pid == os.Getpid() {
			continue
		}
		dir := "/proc/" + entry.Name()
		if fields := status(dir); fields != nil && (group == AllGroups || fields[2] == strconv.Itoa(group)) {
			found[dir] = fields
		}
	}
	return found
}

// UsageOf measures a process group, in steps of 10 ms.
func UsageOf(group int) (usage Usage) {
	const tick = 10 * time.Millisecond
	for dir, fields := range members(group) {
		for _, field := range fields[11:15] {
			ticks, _ := strconv.Atoi(field)
			usage.CPU += time.Duration(ticks) * tick
		}
		threads, _ := filepath.Glob(dir + "/task/*") // The pattern is valid.
		usage.Runnable = usage.Runnable || slices.ContainsFunc(threads, func(thread string) bool {
			fields := status(thread)
			return fields != nil && (fields[0] == "R" || fields[0] == "D")
		})
	}
	return usage
}

// CallsOut reports whether a process group has opened a TCP connection to anything but one port.
func CallsOut(group, exceptPort int) bool {
	served, open := portsOf(group)
	return slices.ContainsFunc(open, func(ends [2]string) bool { return !served[ends[0]] && ends[1] != fmt.Sprintf("%04X", exceptPort) })
}

// Listens reports whether a process group listens on a TCP port.
func Listens(group, port int) bool {
	served, _ := portsOf(group)
	return served[fmt.Sprintf("%04X", port)]
}

// portsOf gives those on which a group listens, and the near and the far one of each connection, in hexadecimal.
func portsOf(group int) (served map[string]bool, open [][2]string) {
	const established, connecting, listening = "01", "02", "0A"
	sockets := map[string]bool{}
	for dir := range members(group) {
		files, _ := filepath.Glob(dir + "/fd/*") // The pattern is valid.
		for _, file := range files {
			target, _ := os.Readlink(file) // It may have been closed.
			sockets[target] = true
		}
	}
	port := func(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }
	served = map[string]bool{}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // A system may have no IPv6.
		for line := range strings.Lines(string(text)) {
			switch fields := strings.Fields(line); {
			case len(fields) < 10 || !sockets["socket:["+fields[9]+"]"]:
			case fields[3] == listening:
				served[port(fields[1])] = true
			case fields[3] == established, fields[3] == connecting:
				open = append(open, [2]string{port(fields[1]), port(fields[2])})
			}
		}
	}
	return served, open
}
