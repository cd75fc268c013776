#!/bin/bash
# Runs a command in new network, mount, PID, UTS, IPC and cgroup namespaces,
# where a kubelet can change nothing of the host's. When the command ends, so
# does all that it started. With --check, only says whether that could work.
set -euo pipefail

fail() {
	echo "make e2e: $1: see CONTRIBUTING.md" >&2
	exit 2
}

check() {
	[ "$(uname)" = Linux ] && [ "$(id -u)" = 0 ] || fail "it needs root on Linux"
	for program in unshare findmnt ip iptables conntrack openssl containerd ctr runc kubectl kubelet \
		kube-apiserver kube-controller-manager kube-scheduler kube-proxy "$CNI_PATH/ptp"; do
		command -v "$program" >/dev/null || fail "$program is missing"
	done
}

# With cgroup v1, each hierarchy gets a child of the caller's cgroup, so the
# caller's limits hold. With v2, a cgroup that has processes cannot share out
# its controllers, so the child is the root's.
make_cgroups() {
	if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
		cgroups=("/sys/fs/cgroup/$1")
	else
		while IFS=: read -r _ controllers path; do
			mounted=/sys/fs/cgroup/${controllers#name=}
			[ -n "$controllers" ] || mounted=/sys/fs/cgroup/unified
			[ ! -d "$mounted" ] || cgroups+=("$mounted${path%/}/$1")
		done </proc/self/cgroup
	fi
	for cgroup in "${cgroups[@]}"; do
		mkdir "$cgroup"
		for file in cpuset.cpus cpuset.mems; do
			[ ! -f "$cgroup/../$file" ] || cat "$cgroup/../$file" >"$cgroup/$file"
		done
	done
}

outside() {
	STATE=$(mktemp -d -t lull-e2e-XXXXXX)
	export STATE
	cgroups=()
	trap clean_up EXIT
	trap 'exit 130' INT TERM
	make_cgroups "${STATE##*/}"
	CGROUPS=${cgroups[*]} unshare --net --mount --propagation private --pid --uts --ipc --kill-child --mount-proc "$0" --join "$@" &
	wait $!
}

# A cgroup namespace starts at the cgroup of the process that makes it.
join() {
	for cgroup in $CGROUPS; do echo 0 >"$cgroup/cgroup.procs"; done
	exec unshare --cgroup "$0" --inside "$@"
}

clean_up() {
	for running in $(jobs -p); do kill -KILL "$running" && wait "$running" || true; done 2>/dev/null
	# A cgroup is busy until the kernel has ended its last process.
	for cgroup in "${cgroups[@]}"; do
		for _ in {1..100}; do
			[ -d "$cgroup" ] || break
			find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.1
		done
		[ ! -d "$cgroup" ] || echo "make e2e: could not remove $cgroup" >&2
	done
	rm -rf "$STATE"
}

# A new /sys shows the new network, and only our part of each cgroup hierarchy.
mount_sys() {
	hierarchies=$(findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET,FSTYPE,FS-OPTIONS)
	links=$(find /sys/fs/cgroup -maxdepth 1 -type l -printf '%p %l\n')
	umount --recursive --lazy /sys
	mount -t sysfs -o ro sysfs /sys
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while read -r target type options; do
		mkdir -p "$target"
		mount -t "$type" -o "$options" cgroup "$target"
	done <<<"$hierarchies"
	while read -r link target; do [ -z "$link" ] || ln -s "$target" "$link"; done <<<"$links"
	if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
		mkdir /sys/fs/cgroup/daemons
		echo 0 >/sys/fs/cgroup/daemons/cgroup.procs
		sed 's/[^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
	fi
}

# The kubelet would set these for the whole machine. It is shown the values that
# it wants, and of the real ones can write only this network's.
freeze_sysctls() {
	mount --bind /proc/sys/net /proc/sys/net
	mount --rbind /proc/sys /proc/sys
	mount -o remount,bind,ro /proc/sys
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		file=$(mktemp -p "$STATE")
		echo "${setting#*=}" >"$file"
		mount --bind "$file" "/proc/sys/${setting%=*}"
	done
}

inside() {
	[ $$ = 1 ] && [ -n "${CGROUPS:-}" ] || fail "--inside is for this script's own use"
	mount --no-mtab -t tmpfs tmpfs /run
	mount_sys
	freeze_sysctls
	for dir in /var/lib /var/log; do
		mkdir -p "$STATE$dir"
		mount --bind "$STATE$dir" "$dir"
	done
	mount --make-rshared /
	# This shell stays, to collect orphans.
	"$@" &
	wait $!
}

export CNI_PATH=${CNI_PATH:-/usr/lib/cni}
case $1 in
--check) check ;;
--join) join "${@:2}" ;;
--inside) inside "${@:2}" ;;
*)
	check
	outside "$@"
	;;
esac
