.DEFAULT_GOAL := help

NAME := myfunction
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
# For example: -f lull.yaml --idle 1s
UP_FLAGS ?=
IMAGE ?=
TARBALL ?= $(if $(IMAGE),,dist/image.tar)
IMAGE_PLATFORMS ?= linux/amd64 linux/arm64
FUNC ?= kn func
export IMAGE TARBALL FUNC
CLONE_DIR = "$$(go list -m -f '{{.Dir}}' lull.dev/lull)"

# lull is built with these too, so the two share Go's build cache. The tag lets the linker drop unused code.
export CGO_ENABLED := 0
TAGS := -tags grpcnotrace
IMAGE_FLAGS ?= -trimpath -ldflags '-s -w'

.PHONY: help build test up image deploy func always
help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "  %-6s %s\n", $$1, $$2}' Makefile

build: ## Build bin/myfunction
	go build $(TAGS) -o bin/$(NAME) ./cmd/$(NAME)

test: build ## Run the scenarios and the fault matrix against a real API server
	@bin/$(NAME) control-plane >/dev/null
	go test $(TAGS) ./...

up: build ## Run on a throwaway cluster, waking and sleeping as on Knative
	bin/$(NAME) up $(UP_FLAGS)

image: bin/.release $(IMAGE_PLATFORMS:%=dist/%/$(NAME)) ## Push the image to IMAGE, or else write dist/image.tar
	bin/.release image -name $(NAME) -version '$(VERSION)' -tag "$${IMAGE:-ko.local/$(NAME):latest}" -tarball "$$TARBALL" $(filter dist/%,$^) >dist/image.txt
	@cat dist/image.txt

deploy: build ## Push the image to IMAGE, and deploy lull.yaml to the current context with kn func
	@LULL=bin/$(NAME) CONFIG=lull.yaml FUNCTIONS= MODE= $(CLONE_DIR)/hack/deploy.sh

dist/%/$(NAME): always
	GOOS=$(*D) GOARCH=$(*F) go build $(TAGS) $(IMAGE_FLAGS) -o $@ ./cmd/$(NAME)

bin/.release: always
	go -C $(CLONE_DIR)/tools/release build -o "$$PWD/$@" .

# func's builders ignore the replace in go.mod, so the copy holds lull's packages as its own.
func: build ## Write dist/func, a copy of this module that kn func can build
	rm -rf dist/func dist/vendor dist/split && mkdir -p dist/func
	tar -cf - --exclude ./.git --exclude ./bin --exclude ./dist . | tar -xf - -C dist/func
	bin/$(NAME) manifests $(NAME) -f lull.yaml --func-dir dist/split >/dev/null && mv dist/split/$(NAME)/* dist/func && rm -rf dist/split
	go mod vendor -o dist/vendor && mv dist/vendor/lull.dev/lull dist/func/lull.dev && rm -rf dist/vendor
	go -C dist/func mod edit -droprequire lull.dev/lull -dropreplace lull.dev/lull
	find dist/func -name '*.go' -exec sed -i.orig "s|\"lull\.dev/lull/|\"$$(go list -m)/lull.dev/|" {} +
	find dist/func -name '*.go.orig' -delete
