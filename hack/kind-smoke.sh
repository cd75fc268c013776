#!/bin/bash
# NOT YET RUN: it was written from the documentation of kind and Knative.
#
# Installs Knative and podstatus in a new kind cluster, and checks that the
# function sleeps, wakes for an event, repairs a pod and sleeps again.
# Needs kind with a container engine, kubectl, kn func, and the internet.
set -euo pipefail
cd "$(dirname "$0")/.."

release=knative-v${KNATIVE_VERSION:-1.22.0}
cluster=lull-smoke-$$
image=kind.local/lull:smoke

work=$(mktemp -d)
export KUBECONFIG=$work/kubeconfig
trap 'kind delete cluster --name "$cluster"; rm -rf "$work"' EXIT

install() {
	kubectl apply -f "https://github.com/$1/releases/download/$release/$2.yaml"
	kubectl wait crd --all --for condition=Established
	kubectl wait deployments --all --all-namespaces --for condition=Available --timeout 5m
}

sleeps() {
	kubectl wait -n lull-system revisions -l serving.knative.dev/service=podstatus --for condition=Active=False --timeout 5m
}

make build image IMAGE=$image TARBALL="$work/lull.tar" IMAGE_PLATFORMS="linux/$(go env GOARCH)"
kind create cluster --name "$cluster" --wait 2m
kind load image-archive --name "$cluster" "$work/lull.tar"

install knative/serving serving-crds
install knative/serving serving-core
install knative-extensions/net-kourier kourier
kubectl patch -n knative-serving configmap/config-network --type merge -p '{"data":{"ingress-class":"kourier.ingress.networking.knative.dev"}}'
for part in eventing-crds eventing-core in-memory-channel mt-channel-broker; do install knative/eventing $part; done

# As `make deploy` does, but for an image that is in no registry.
bin/lull manifests podstatus --image $image --func-dir "$work/functions" | kubectl apply -f -
kn func deploy --path "$work/functions/podstatus" --image $image --build=false --push=false
kubectl wait -n lull-system triggers,apiserversources,pingsources --all --for condition=Ready --timeout 5m
sleeps

kubectl apply -f - <<EOF
apiVersion: v1
kind: Node
metadata: {name: remote, labels: {liqo.io/type: virtual-node}}
status: {conditions: [{type: Ready, status: "False"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: offloaded, labels: {liqo.io/shadowPod: "true"}}
spec: {nodeName: remote, containers: [{name: app, image: $image}]}
EOF
kubectl wait pod/offloaded --for 'jsonpath={.metadata.labels.liqo\.io/remote-unavailable}=true' --timeout 2m
sleeps

bin/lull doctor podstatus
make undeploy FUNCTIONS= CONFIG=
echo "passed"
