#!/bin/bash
# Starts a cluster of one real node, and runs a command against it. Only for use
# under isolate.sh, which gives it STATE and ends its processes. ETCD is that
# program, and IMAGES a folder of image archives.
set -euo pipefail

if [ "$PPID" != 1 ] || [ -n "$(ip -oneline address)" ]; then
	echo "$0 changes its machine's network: run it through make e2e" >&2
	exit 2
fi
export KUBECONFIG=$STATE/kubeconfig KUBECACHEDIR=$STATE/cache NODE_ADDRESS=10.88.0.1 CNI_CONFIG=$STATE/cni/pods.conflist
services=10.96.0.0/16

start() {
	"$@" >"/var/log/${1##*/}.log" 2>&1 &
}

await() {
	for _ in {1..600}; do
		"$@" &>/var/log/await.log && return
		sleep 0.3
	done
	echo "gave up waiting for: $*" >&2
	return 1
}

trap '[ $? = 0 ] || tail -n 15 /var/log/*.log' EXIT

# There is no default route, and no link to the host.
hostname node
ip link set lo up
ip link add node type veth peer name node-peer
ip address add "$NODE_ADDRESS/24" dev node
ip link set node up
ip link set node-peer up
ip route add "$services" dev node
echo 1 >/proc/sys/net/ipv4/ip_forward

openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=kubernetes -addext "subjectAltName=IP:$NODE_ADDRESS,IP:10.96.0.1" \
	-keyout "$STATE/key.pem" -out "$STATE/cert.pem" 2>/var/log/openssl.log
# The cluster's own programs share this token. lull's pods get theirs from the kubelet.
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >"$STATE/tokens.csv"
cat >"$KUBECONFIG" <<EOF
apiVersion: v1
kind: Config
clusters: [{name: e2e, cluster: {server: "https://$NODE_ADDRESS:6443", certificate-authority: $STATE/cert.pem}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: e2e, context: {cluster: e2e, user: admin}}]
current-context: e2e
EOF

mkdir "$STATE/cni"
cat >"$CNI_CONFIG" <<EOF
{"cniVersion": "0.4.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
EOF

cat >"$STATE/containerd.toml" <<EOF
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "ko.local/pause:e2e"
# Without CAP_SYS_RESOURCE, no sandbox would start.
restrict_oom_score_adj = true
# It would load a profile into the host's kernel.
disable_apparmor = true
cni = {bin_dir = "$CNI_PATH", conf_dir = "$STATE/cni"}
EOF

cat >"$STATE/kubelet.yaml" <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {webhook: {enabled: true}}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
resolvConf: ""
volumePluginDir: $STATE/plugins
# An image that was collected could not be pulled back.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
EOF

start containerd --config "$STATE/containerd.toml"
start "$ETCD" --data-dir /run/etcd --unsafe-no-fsync
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address "$NODE_ADDRESS" --advertise-address "$NODE_ADDRESS" \
	--service-cluster-ip-range "$services" --tls-cert-file "$STATE/cert.pem" --tls-private-key-file "$STATE/key.pem" \
	--token-auth-file "$STATE/tokens.csv" --authorization-mode RBAC --enable-admission-plugins OwnerReferencesPermissionEnforcement \
	--service-account-issuer https://kubernetes.default.svc --service-account-key-file "$STATE/cert.pem" --service-account-signing-key-file "$STATE/key.pem"

await ctr version
for image in "$IMAGES"/*.tar; do ctr --namespace k8s.io images import "$image" >/dev/null; done
await kubectl get --raw /readyz

start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
	--root-ca-file "$STATE/cert.pem" --flex-volume-plugin-dir "$STATE/plugins"
start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
start kubelet --kubeconfig "$KUBECONFIG" --config "$STATE/kubelet.yaml" --node-ip "$NODE_ADDRESS"
await kubectl wait node/node --for condition=Ready --timeout 0
# Any other size for the conntrack table would be the whole machine's.
start kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode iptables --conntrack-max-per-core 0 --oom-score-adj 0

"$@"
