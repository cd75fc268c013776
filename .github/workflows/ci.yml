# Checked with actionlint, and not yet run on GitHub.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  make:
    name: ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # checks is .ci/run. The others are targets of make.
        target: [checks, test-long, demo, image, dist, e2e]
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          # The version comes from the tags.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          # Targets compile different things, so each has a cache of its own.
          cache: false
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/go-build
            ~/.cache/lull
            ~/go/pkg/mod
          key: ${{ matrix.target }}-${{ hashFiles('**/go.sum', 'internal/host/controlplane/recipe/*') }}
          restore-keys: ${{ matrix.target }}-

      - name: Allow the user namespaces that a plan's sandbox is made of
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - if: matrix.target == 'checks' || matrix.target == 'test-long'
        run: echo "::notice::There is no ../shared/testdata here, so the checks against upstream CRDs, schemas and recorded events are skipped."

      - if: matrix.target == 'checks'
        run: .ci/run

      - if: matrix.target != 'checks' && matrix.target != 'e2e'
        run: make "$TARGET"

      # The runner's Docker brings containerd and runc.
      - if: matrix.target == 'e2e'
        name: make e2e, as root
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends containernetworking-plugins conntrack
          "$CONDA/bin/conda" create --yes --prefix "$RUNNER_TEMP/kubernetes" --override-channels --channel conda-forge \
            kubernetes-server=1.34 kubernetes-client=1.34
          sudo env "PATH=$RUNNER_TEMP/kubernetes/bin:$PATH" "HOME=$HOME" make e2e
          sudo chown -R "$USER" ~/.cache ~/go

      - name: The tree is unchanged
        run: |
          git add --all
          git diff --cached --exit-code

      - if: matrix.target == 'dist' || matrix.target == 'image'
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            dist/*.tar*
            dist/*.txt

  knative:
    name: test-knative
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      PREVIOUS_RELEASE: 603d3f5
      KNATIVE_RELEASE: knative-v1.22.0
      # Serving asks no registry about an image in kind.local.
      IMAGE: kind.local/lull:current
      PREVIOUS_IMAGE: kind.local/lull:previous
      EC2_IMAGE: kind.local/lull-ec2:test
      IMAGE_PLATFORMS: linux/amd64
    steps:
      - uses: actions/checkout@v5
        with:
          # The previous release is built from the history.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"

      - name: Build the images
        run: |
          git worktree add "$RUNNER_TEMP/previous" "$PREVIOUS_RELEASE"
          make -C "$RUNNER_TEMP/previous" build image IMAGE="$PREVIOUS_IMAGE" TARBALL="$RUNNER_TEMP/previous.tar"
          make image TARBALL="$RUNNER_TEMP/current.tar"
          make ec2-image TARBALL="$RUNNER_TEMP/ec2.tar"

      # The runner has kind and kubectl.
      - name: Start kind
        run: |
          kind create cluster --name lull --image kindest/node:v1.34.0 --wait 2m
          for archive in previous current ec2; do kind load image-archive --name lull "$RUNNER_TEMP/$archive.tar"; done

      - name: Install Knative
        run: |
          add() {
            kubectl apply -f "https://github.com/$1/releases/download/$KNATIVE_RELEASE/$2.yaml"
            kubectl wait crd --all --for condition=Established
            kubectl wait deployments --all --all-namespaces --for condition=Available --timeout 5m
          }
          add knative/serving serving-crds
          add knative/serving serving-core
          add knative-extensions/net-kourier kourier
          kubectl patch -n knative-serving configmap/config-network --type merge -p '{"data":{"ingress-class":"kourier.ingress.networking.knative.dev"}}'
          for part in eventing-crds eventing-core in-memory-channel mt-channel-broker; do add knative/eventing "$part"; done

      - run: make test-knative CONTEXT=kind-lull PREVIOUS_LULL="$RUNNER_TEMP/previous/bin/lull"
