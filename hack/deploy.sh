#!/bin/sh
# Run by `make deploy`, here and in each module that `lull create` wrote. It sets
# IMAGE, FUNCTIONS, CONFIG, MODE, FUNC and LULL, and its `make image` writes dist/image.txt.
# FUNCTIONS and FUNC are lists of words.
# shellcheck disable=SC2086
set -eu

fail() {
	echo "make deploy: $1" >&2
	exit 2
}

# func rewrites the func.yaml that it deploys, so it is given copies.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

if [ -z "$CONFIG" ]; then
	CONFIG=$work/lull.yaml
	echo 'mode: plan' >"$CONFIG"
fi

# Runs a command of the program on the chosen install.
choose() (
	set -f
	"$LULL" "$@" $FUNCTIONS --file "$CONFIG" ${MODE:+--mode "$MODE"} --image "$IMAGE"
)

render() {
	rm -rf "$work/functions"
	choose manifests --func-dir "$work/functions" >"$work/manifests.yaml"
}

# Whatever can be found wrong is found before the build, and before any write.
[ -n "$IMAGE" ] || fail "set IMAGE, as in: make deploy IMAGE=registry.example.com/lull:v1"
[ "$CONFIG" != - ] || fail "CONFIG must be a file"
command -v kubectl >/dev/null || fail "kubectl is not on PATH"
$FUNC version >/dev/null 2>&1 || fail "'$FUNC' does not run: install it, or set FUNC=func if you have it as a program of its own"
render
for resource in services.serving.knative.dev triggers.eventing.knative.dev; do
	kubectl get "$resource" -o name >/dev/null || fail "cannot list $resource: check the current context, and that it has Knative Serving and Eventing"
done

case $IMAGE in
*@sha256:*) ;;
*)
	make --no-print-directory image IMAGE="$IMAGE" TARBALL=
	IMAGE=$(cat dist/image.txt)
	render
	;;
esac

# func refuses to deploy until the function's account exists.
kubectl apply -f "$work/manifests.yaml"
for function in "$work"/functions/*; do
	name=${function##*/} namespace=$(sed -n 's/^namespace: "\{0,1\}\([^"]*\).*/\1/p' "$function/func.yaml")
	$FUNC deploy --path "$function" --image "$IMAGE" --build=false --push=false
	# func cannot say how soon a function sleeps, and each deploy resets it.
	kubectl patch -n "$namespace" "services.serving.knative.dev/$name" --type json --patch-file "$function/func-patch.yaml"
	kubectl wait -n "$namespace" "services.serving.knative.dev/$name" --for condition=Ready --timeout 2m
done

# An earlier deploy may have left rights, or sources that keep a function awake.
choose prune
