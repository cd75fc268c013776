# Installing, packaging and deploying. docs/guides/install.md describes the variables.
IMAGE ?=
TARBALL ?=
FUNCTIONS ?=
CONFIG ?=
# These two widen what a target does, so only the command line sets them.
MODE =
YES =
FUNC ?= kn func
LULL ?= bin/lull
IMAGE_PLATFORMS ?= linux/amd64 linux/arm64
DIST_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
export IMAGE TARBALL FUNCTIONS CONFIG MODE FUNC LULL

# One set of flags, since each other set would compile every dependency again.
RELEASE_FLAGS = $(TAGS) -trimpath -ldflags '-s -w $(LDFLAGS)'
binaries = $(patsubst %,dist/%/lull,$(1))

# The go command knows what is out of date, so it is always asked.
.PHONY: always
dist/%/lull: always
	GOOS=$(patsubst %/,%,$(dir $*)) GOARCH=$(notdir $*) go build $(RELEASE_FLAGS) -o $@ ./cmd/lull

bin/release: always
	go -C tools/release build -o ../../$@ .

.PHONY: install
install: ## Install lull in GOBIN
	go install $(RELEASE_FLAGS) ./cmd/lull

.PHONY: image
image: bin/release $(call binaries,$(IMAGE_PLATFORMS)) ## Push the image to IMAGE, or else write dist/lull-image.tar
	bin/release image -version '$(VERSION)' -tag "$${IMAGE:-ko.local/lull:latest}" \
		-tarball "$${TARBALL:-$(if $(IMAGE),,dist/lull-image.tar)}" $(call binaries,$(IMAGE_PLATFORMS)) >dist/image.txt
	@cat dist/image.txt

# Only tracked files are packed, so that an overlay of yours is not.
.PHONY: dist
dist: bin/release $(call binaries,$(DIST_PLATFORMS)) ## Write archives and their checksums to dist/
	rm -f dist/lull_*.tar.gz
	bin/release archives -version '$(VERSION)' -dir dist \
		-include "$$(git ls-files LICENSE README.md config deploy docs 2>/dev/null || echo LICENSE)" $(call binaries,$(DIST_PLATFORMS))

.PHONY: deploy
deploy: build ## Build IMAGE once, and deploy FUNCTIONS to the current context with kn func
	@hack/deploy.sh

.PHONY: undeploy
undeploy: build ## Remove FUNCTIONS, or else all of lull, from the current context; YES=1 does not ask
	@set -f; "$$LULL" uninstall $$FUNCTIONS $${CONFIG:+--file "$$CONFIG"} $(if $(filter 1,$(YES)),--yes)

.PHONY: e2e
e2e: ## Run the image on a real kubelet and containerd (root, Linux)
	@test/e2e/isolate.sh --check
	$(MAKE) control-plane image IMAGE=ko.local/lull:e2e TARBALL=dist/e2e/lull.tar IMAGE_PLATFORMS=linux/$$(go env GOARCH)
	go build $(RELEASE_FLAGS) -o dist/e2e/pause ./test/e2e/pause
	bin/release image -tag ko.local/pause:e2e -tarball dist/e2e/pause.tar dist/e2e/pause
	go test -c -tags e2e -o dist/e2e/test ./test/e2e
	ETCD="$$(bin/lull control-plane)/etcd" IMAGES=dist/e2e test/e2e/isolate.sh test/e2e/node.sh dist/e2e/test -test.v -test.timeout 15m

# CONTRIBUTING.md describes the variables.
EC2_IMAGE ?= ko.local/lull-ec2:test

.PHONY: test-knative
test-knative: build ## Test IMAGE on the cluster CONTEXT, which has Knative and no lull
	@test -n '$(CONTEXT)' -a -n '$(IMAGE)' -a -n '$(PREVIOUS_IMAGE)' -a -x '$(PREVIOUS_LULL)' || \
		{ echo "Usage: make test-knative CONTEXT=kind-lull IMAGE=… PREVIOUS_IMAGE=… PREVIOUS_LULL=../previous/bin/lull" >&2; exit 2; }
	go test -c -tags knative -o bin/test-knative ./test/knative
	bin/test-knative -test.v -test.run 'TestKnative/$(CASES)' -context '$(CONTEXT)' -ec2-image '$(EC2_IMAGE)' \
		-lull '$(abspath $(LULL))' -image '$(IMAGE)' -previous-lull '$(abspath $(PREVIOUS_LULL))' -previous-image '$(PREVIOUS_IMAGE)'

.PHONY: ec2-image
ec2-image: bin/release ## Push the EC2 simulation that test-knative needs to EC2_IMAGE, or write it to TARBALL
	GOOS=linux go build -o bin/ec2 ./test/knative/ec2
	bin/release image -name ec2 -tag '$(EC2_IMAGE)' -tarball "$$TARBALL" bin/ec2
