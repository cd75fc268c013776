package sandbox_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/host/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	if len(os.Args) > 1 && os.Args[1] == "act" {
		for _, step := range os.Args[2:] {
			verb, object, _ := strings.Cut(step, " ")
			result, err := act(verb, object)
			if err != nil {
				result = "failed"
				fmt.Fprintln(os.Stderr, "#", err)
			}
			fmt.Println(result)
		}
		return
	}
	os.Exit(m.Run())
}

// act is one step of the program under test.
func act(verb, object string) (string, error) {
	ctx := context.Background()
	switch verb {
	case "tcp", "unix":
		conn, err := (&net.Dialer{}).DialContext(ctx, verb, os.ExpandEnv(object))
		if err != nil {
			return "", err
		}
		_, err = io.WriteString(conn, "hello\n")
		return "ok", err
	case "route":
		_, err := (&net.Dialer{}).DialContext(ctx, "udp", object)
		return "ok", err
	case "datagrams":
		conn, err := (&net.Dialer{}).DialContext(ctx, "udp", object)
		for err == nil {
			_, err = io.WriteString(conn, "hello\n")
		}
		return "", err
	case "sendto":
		conn, err := net.ListenUDP("udp", nil)
		if err != nil {
			return "", err
		}
		to, _ := net.ResolveUDPAddr("udp", object)
		_, err = conn.WriteTo([]byte("hello"), to)
		return "ok", err
	case "listen-tcp", "listen-unix":
		listener, err := (&net.ListenConfig{}).Listen(ctx, strings.TrimPrefix(verb, "listen-"), object)
		if err == nil {
			go func() { _, _ = listener.Accept(); _, _ = listener.Accept() }()
		}
		return "ok", err
	case "wait":
		time.Sleep(time.Hour)
	case "lookup":
		if object == "" {
			object, _ = os.Hostname()
		}
		_, err := net.DefaultResolver.LookupHost(ctx, object)
		return "ok", err
	case "read":
		content, err := os.ReadFile(os.ExpandEnv(object))
		return string(content), err
	case "write":
		return "ok", os.WriteFile(os.ExpandEnv(object), []byte("changed"), 0o600)
	case "forbid": // Only ever run in a user namespace of the test's own.
		return "ok", os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0)
	case "check":
		return fmt.Sprint(sandbox.Check(false)), nil
	case "host", "host-online", "host-image":
		program := sandbox.Program{
			Command: []string{"sh", "-c", object}, Env: map[string]string{"KUBECONFIG": "/etc/lull/config"},
			Files: map[string][]byte{"/etc/lull/config": []byte("the copy\n")},
		}
		if verb == "host-image" {
			program.Root = "."
		}
		p, err := sandbox.Start(ctx, sandbox.Options{AllowNetwork: verb != "host", Output: os.Stdout}, func(string) sandbox.Program { return program })
		if err != nil {
			return err.Error(), nil
		}
		<-p.Exited
		return fmt.Sprint("isolated: ", p.Isolated), p.Err()
	}
	panic(verb)
}

func binary(t *testing.T) string {
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

func acting(t *testing.T, steps ...string) sandbox.Program {
	return sandbox.Program{Command: append([]string{binary(t), "act"}, steps...)}
}

func shell(script string, args ...string) sandbox.Program {
	return sandbox.Program{Command: append([]string{"sh", "-c", script, "sh"}, args...)}
}

func start(t *testing.T, options sandbox.Options, program sandbox.Program) *sandbox.Process {
	t.Helper()
	p, err := sandbox.Start(t.Context(), options, func(address string) sandbox.Program {
		if program.Env == nil {
			program.Env = map[string]string{"API": address}
		}
		return program
	})
	require.NoError(t, err)
	t.Cleanup(p.Stop)
	return p
}

// run returns the lines of output that are no remark.
func run(t *testing.T, options sandbox.Options, program sandbox.Program) (lines []string, _ *sandbox.Process) {
	t.Helper()
	var output bytes.Buffer
	options.Output = &output
	p := start(t, options, program)
	<-p.Exited
	t.Log(output.String())
	require.NoError(t, p.Err())
	for line := range strings.Lines(output.String()) {
		if !strings.HasPrefix(line, "#") {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	return lines, p
}

// folder makes files. A content that starts with "-> " is a link's target.
func folder(t *testing.T, files map[string]string) string {
	dir, err := os.MkdirTemp("", "box") // Short enough for a socket's path.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			require.NoError(t, os.Symlink(target, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(content), 0o755))
		}
	}
	return dir
}

func listen(t *testing.T, network, address string) string {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), network, address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestAProgramThatKeepsToItselfReachesTheAPIAndHasNothingBlocked(t *testing.T) {
	require.NoError(t, sandbox.Check(false))
	lines, p := run(t, sandbox.Options{}, acting(t, "tcp localhost:8081", "tcp $API", "listen-tcp :8081", "tcp localhost:8081",
		"listen-tcp :443", "lookup localhost", "lookup", "listen-unix /tmp/own", "unix /tmp/own", "listen-unix @own", "unix @own"))
	require.Equal(t, strings.Fields("failed"+strings.Repeat(" ok", 10)), lines)
	require.Empty(t, p.Blocked())
	conn, err := p.Listener.Accept()
	require.NoError(t, err)
	said, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Equal(t, "hello\n", string(said))
}

func TestManyConnectionsAtOnceAllArrive(t *testing.T) {
	p := start(t, sandbox.Options{}, shell(`for i in 1 2 3 4; do "$@" & done; wait`, acting(t, slices.Repeat([]string{"tcp $API"}, 50)...).Command...))
	<-p.Exited
	require.NoError(t, p.Listener.(*net.TCPListener).SetDeadline(time.Now().Add(time.Minute)))
	for range 200 {
		conn, err := p.Listener.Accept()
		require.NoError(t, err)
		require.NoError(t, conn.Close())
	}
	require.Empty(t, p.Blocked())
}

func TestAllElseFailsAndIsNamed(t *testing.T) {
	dir := folder(t, map[string]string{"deep/file": ""})
	t.Chdir(dir)
	local := listen(t, "tcp", "127.0.0.1:0")
	lines, p := run(t, sandbox.Options{}, acting(t, "tcp db.example.com:5432", "tcp 192.0.2.7:6379", "tcp 192.0.2.7:6379", "tcp [2001:db8::1]:443",
		"sendto 192.0.2.9:514", "tcp "+local, "unix "+listen(t, "unix", "deep/socket")))
	require.Equal(t, strings.Fields(strings.Repeat(" failed", 7)), lines)
	require.Equal(t, []string{"db.example.com", "192.0.2.7:6379", "[2001:db8::1]:443", "192.0.2.9:514",
		strings.Replace(local, "127.0.0.1", "localhost", 1), "deep/socket"}, p.Blocked())
}

func TestAUDPSocketIsACallOnlyOnceItSends(t *testing.T) {
	lines, p := run(t, sandbox.Options{}, acting(t, "route 192.0.2.7:80", "datagrams 192.0.2.8:8125"))
	require.Equal(t, []string{"ok", "failed"}, lines)
	require.Equal(t, []string{"192.0.2.8:8125"}, p.Blocked())
}

func TestAllowNetworkOpensTheNetworkAlone(t *testing.T) {
	dir, other := folder(t, nil), folder(t, map[string]string{"file": "private"})
	t.Chdir(dir)
	lines, p := run(t, sandbox.Options{AllowNetwork: true}, acting(t, "tcp $API", "tcp "+listen(t, "tcp", "127.0.0.1:0"),
		"unix "+listen(t, "unix", dir+"/socket"), "unix "+listen(t, "unix", "@"+dir), "read "+other+"/file", "write file"))
	require.Equal(t, strings.Fields("ok ok failed failed failed failed"), lines)
	require.True(t, p.Isolated)
}

func TestItHoldsNothingOfTheUsers(t *testing.T) {
	home := folder(t, map[string]string{
		".kube/config": "-> ../work/linked", ".aws/credentials": "secret", ".config/tool/token": "secret",
		"work/linked": "secret", "work/admin.key": "secret", "work/admin,token": "secret",
		"work/admin.conf": "users:\n- name: secret\n  user:\n    client-key: admin.key # mine\n    tokenFile: admin,token\n",
		"work/flag.conf":  "secret", "work/arg.conf": "secret", "work/readme": "public",
	})
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", ":"+home+"/work/admin.conf")
	for dir, want := range map[string]string{home: "public", home + "/work": "public", folder(t, nil): "none", "/": "none"} {
		t.Chdir(dir)
		lines, _ := run(t, sandbox.Options{Hide: []string{home + "/work/flag.conf"}},
			shell(`grep -Rhs -e secret -e public "$1" | grep . || echo none`, home, "--x="+home+"/.aws/credentials", "--kubeconfig", home+"/work/arg.conf"))
		require.Equal(t, []string{want}, lines, dir)
	}

	inherited, err := syscall.Open(home+"/.aws/credentials", syscall.O_RDONLY, 0)
	require.NoError(t, err)
	defer func() { _ = syscall.Close(inherited) }()
	lines, _ := run(t, sandbox.Options{}, shell(`cd /proc; echo [0-9]* | wc -w; ls $$/fd; tr '\0' '\n' <$$/environ | cut -d= -f1; ls -A ~; grep CapEff $$/status`))
	require.Contains(t, []string{"1", "2", "3"}, lines[0], "the shell and its pipeline")
	require.Equal(t, []string{"0", "1", "2", "API", "HOME", "PATH", "CapEff:\t0000000000000000"}, lines[1:])
}

func TestItSeesWhatItNeedsAndChangesNone(t *testing.T) {
	dir := folder(t, map[string]string{"file": "work", "sub/file": "sub"})
	other := folder(t, map[string]string{"named.yaml": "-> real.yaml", "real.yaml": "named", "unnamed": "private"})
	t.Chdir(dir)
	program := acting(t, "read file", "read sub/file", "read sub/placed", "read /usr/lib/lull/placed", "read "+other+"/unnamed",
		"write file", "write new", "write sub/file", "write sub/new", "write /new", "write out/new", "write $HOME/new", "write "+dir+".new")
	program.Files = map[string][]byte{dir + "/sub/placed": []byte("one"), "/usr/lib/lull/placed": []byte("two")}
	program.Folders = []string{dir + "/out"}
	lines, _ := run(t, sandbox.Options{}, program)
	require.Equal(t, strings.Fields("work sub one two failed failed failed failed failed failed ok ok"), lines[:12])
	for _, path := range []string{"new", "sub/placed", "out", "/usr/lib/lull", dir + ".new"} {
		_, err := os.Lstat(path)
		require.ErrorIs(t, err, os.ErrNotExist)
	}

	lines, _ = run(t, sandbox.Options{}, shell(`cat "${1#*=}"`, "--config="+other+"/named.yaml"))
	require.Equal(t, []string{"named"}, lines)
}

func TestAScriptFindsItsInterpreterInTheHome(t *testing.T) {
	home := folder(t, map[string]string{
		".venv/pyvenv.cfg": "", ".venv/lib/module": "module\n", ".venv/bin/snake": "-> ../../.base/bin/snake3",
		".base/bin/snake3": "#!/bin/sh\ncat \"${0%/*}/../lib/module\" \"${0%/*}/../../.base/lib/standard\" \"$1\"\n", ".base/lib/standard": "standard\n",
		".op": "#!/usr/bin/env snake\nscript\n",
	})
	t.Setenv("HOME", home)
	t.Setenv("PATH", home+"/.venv/bin:"+os.Getenv("PATH"))
	lines, _ := run(t, sandbox.Options{}, sandbox.Program{Command: []string{home + "/.op"}})
	require.Equal(t, []string{"module", "standard", "script"}, lines)
}

func TestAnImagesLinksStayInside(t *testing.T) {
	outside := folder(t, map[string]string{"file": "private"})
	root := folder(t, map[string]string{
		"var/run": "-> /run", "out": "-> " + outside, "up": "-> ../../../.." + outside, "etc/hosts": "-> " + outside + "/file",
		"bin/op": "-> /app/op", "app/data": "image", "loop": "-> loop", "tmp": "-> /var/tmp",
	})
	program := acting(t, "read data", "read /run/secrets/token", "read /out/file", "read /up/a", "read /out/b", "write data", "write /tmp/x", "write /up/dir/x", "read /etc/passwd")
	// The test's binary may be linked dynamically, so the image has the libraries that it names.
	libraries, _ := exec.CommandContext(t.Context(), "ldd", binary(t)).Output()
	copies := map[string]string{"/app/op": binary(t)}
	for word := range strings.FieldsSeq(string(libraries)) {
		if filepath.IsAbs(word) {
			copies[word] = word
		}
	}
	for to, from := range copies {
		content, err := os.ReadFile(from)
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(root+to), 0o755))
		require.NoError(t, os.WriteFile(root+to, content, 0o755))
	}
	program.Command[0], program.Root, program.Dir, program.Folders = "op", root, "/app", []string{"/out/dir"}
	program.Files = map[string][]byte{"/var/run/secrets/token": []byte("token"), "/out/a": []byte("a"), "/up/b": []byte("b")}
	file, err := program.Executable()
	require.NoError(t, err)
	require.Equal(t, root+"/app/op", file)

	lines, _ := run(t, sandbox.Options{}, program)
	require.Equal(t, strings.Fields("image token failed a b failed ok ok failed"), lines)
	entries, err := os.ReadDir(outside)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.NoDirExists(t, root+"/run")

	program.Folders = []string{"/loop/x"}
	_, err = program.Executable()
	require.ErrorContains(t, err, "loop of symbolic links")
}

func TestAProgramThatCannotRunIsNamed(t *testing.T) {
	dir := folder(t, map[string]string{
		"mainframe": "\x7fELF\x02\x02" + strings.Repeat("\x00", 13) + "\x16", "mac": "\xcf\xfa\xed\xfe", "script": "#!/no/such\n", "text": "text",
	})
	for name, want := range map[string]string{
		"no-such-program": "is missing", dir + "/none": "is missing", dir: "not executable", dir + "/mainframe": "built for linux/s390x",
		dir + "/mac": "built for darwin", dir + "/script": "interpreter", dir + "/text": "exec format error",
	} {
		_, err := sandbox.Start(t.Context(), sandbox.Options{}, func(string) sandbox.Program { return sandbox.Program{Command: []string{name}} })
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, name)
	}
}

func TestItsEndAndItsProcessorTimeAreKnown(t *testing.T) {
	p := start(t, sandbox.Options{}, shell("sleep 600 & exit 3"))
	<-p.Exited
	require.EqualError(t, p.Err(), "exit status 3")

	p = start(t, sandbox.Options{}, shell("(while :; do :; done) & wait"))
	require.Eventually(t, func() bool { return p.CPUTime() >= 50*time.Millisecond }, time.Minute, 10*time.Millisecond)
	p.Stop()
	require.EqualError(t, p.Err(), "signal: killed")
	require.GreaterOrEqual(t, p.CPUTime(), 50*time.Millisecond)
}

// forbidden runs steps on a system that allows no user namespaces.
func forbidden(t *testing.T, steps ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), binary(t), append([]string{"act", "forbid"}, steps...)...)
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	return command
}

func TestASystemThatCannotIsolateNeedsConsent(t *testing.T) {
	t.Setenv("PRIVATE", "secret")
	output, err := forbidden(t, "check", "host echo ran", "host-image echo ran", `host-online cat "$KUBECONFIG"; echo "[$PRIVATE]"; ls -A ~`).Output()
	require.NoError(t, err)
	lines := strings.Split(string(output), "\n")
	require.Regexp(t, "sysctl.*--allow-network.*can then", lines[1])
	require.Equal(t, lines[1], lines[2])
	require.Regexp(t, "cannot run an image.*after --", lines[3])
	require.Equal(t, []string{"the copy", "[]", "isolated: false", ""}, lines[4:])
}

func TestEverythingEndsWithTheParent(t *testing.T) {
	const script = `echo "at $KUBECONFIG"; sleep 600 & wait`
	for isolated, command := range map[bool]*exec.Cmd{
		true:  exec.CommandContext(t.Context(), binary(t), "act", "host "+script),
		false: forbidden(t, "host-online "+script),
	} {
		output, err := command.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, command.Start())
		var kubeconfig string
		for lines, found := bufio.NewScanner(output), false; !found; {
			require.True(t, lines.Scan())
			kubeconfig, found = strings.CutPrefix(lines.Text(), "at ")
		}
		var family []string
		require.Eventually(t, func() bool {
			family = descendants(fmt.Sprint(command.Process.Pid))
			return len(family) == 3
		}, time.Minute, 10*time.Millisecond, "the supervisor, the shell and its child")
		require.NoError(t, command.Process.Kill())
		require.Error(t, command.Wait())
		for _, pid := range family {
			require.Eventually(t, func() bool {
				line, _ := os.ReadFile("/proc/" + pid + "/cmdline")
				return len(line) == 0
			}, time.Minute, 10*time.Millisecond, "isolated: %v", isolated)
		}
		require.NoFileExists(t, kubeconfig)
	}
}

func descendants(pid string) (all []string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			all = append(append(all, child), descendants(child)...)
		}
	}
	return all
}
