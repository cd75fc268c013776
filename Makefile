.DEFAULT_GOAL := help

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
LDFLAGS := -X main.version=$(VERSION)
# gRPC's debug pages use templates, for which the linker must keep every method of every type.
TAGS := -tags=grpcnotrace
FUNCTIONS_ALL := $(notdir $(patsubst %/function.go,%,$(wildcard functions/*/function.go)))
# Every go command, and every one that a test runs, compiles in one configuration, so each package is compiled once.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) $(TAGS)

MODULES := test/operators . shared/adapt tools/release test/bench

comma := ,

# The line break makes a command of each.
define in_each_module
$(foreach module,$(MODULES),cd $(module) && $(1)
)
endef

.PHONY: help
help: ## List the targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

# A small controller-runtime operator in Kubebuilder's layout.
OPERATOR := internal/test/operator

.PHONY: demo
demo: build ## Break a local cluster, and watch functions wake, repair it and sleep
	go build $(TAGS) -o $(OPERATOR)/bin/manager ./$(OPERATOR)/cmd
	bin/lull demo --operator $(OPERATOR)

.PHONY: build
build: ## Build bin/lull
	go build $(TAGS) -ldflags '$(LDFLAGS)' -o bin/lull ./cmd/lull

.PHONY: control-plane
control-plane: build
	@bin/lull control-plane >/dev/null

# What tests run besides Go. See rig.Program.
TEST_PROGRAMS := curl git kubectl make

# The slow tests, by name. make test skips them, and make test-long runs them.
MATRICES := ^TestFaults$$
LONG := _Long$$|$(MATRICES)

# It compiles every dependency once more, for 32-bit Arm, so make soak runs it.
CROSS_BUILD := ^TestScaffoldBuildsForArm_Long$$

# Tests spend much of their time waiting, so more packages run at once than a small machine has cores. make lint does the vetting.
GO_TEST := go test -vet=off -timeout 45m -p 4

# What runs goroutines in the test's own process. The packages in test/ drive a built binary.
CONCURRENT := functions shared sources $(addprefix internal/,base bundled command host local operate relay runtime stored)

# It builds the binary that the tests share. See lulltest.Build.
.PHONY: test-setup
test-setup:
	go build -buildvcs=false -o bin/test/lull ./cmd/lull
	@bin/test/lull control-plane >/dev/null
	@test -d ../shared/testdata || echo "No ../shared/testdata: tests use stand-in CRDs, and skip the checks against recorded events and upstream schemas."
	@for program in $(TEST_PROGRAMS); do \
		command -v $$program >/dev/null || echo "No $$program on PATH: the tests that need it are skipped, or fail if CI=true."; \
	done

# The operators' histories mostly wait, so the other modules take turns beside them.
.PHONY: test
test: test-setup ## Run all but the slow tests, against a real API server
	@$(MAKE) --no-print-directory --jobs 2 --keep-going $(addprefix test-in/,$(MODULES))
	@echo "make test-long runs the rest: the tests named *_Long or TestFaults, and the race detector."

# Its tests run a build of the main module, whose changes go test does not see from there.
test-in/test/operators test-long: GO_TEST += -count=1

test-in/%:
	cd $* && $(GO_TEST) -skip '$(LONG)' ./...

# Some of these check how late a timer is, so one module runs at a time.
.PHONY: test-long
test-long: test-setup test-race ## Run the slow tests that make test leaves out, and test-race
	$(call in_each_module,$(GO_TEST) -run '$(LONG)' -skip '$(CROSS_BUILD)' ./...)

# The fault matrices replay scenarios that run here, so they do without the detector.
.PHONY: test-race
test-race: test-setup ## Run the concurrent packages' tests with the race detector, which needs a C compiler
	CGO_ENABLED=1 go test -race -vet=off -timeout 45m -skip '$(MATRICES)|^TestFaults_Quick$$' $(patsubst %,./%/...,$(CONCURRENT))

.PHONY: compat
compat: control-plane ## Run only the checks against each release, which make test includes
	go test -timeout 30m ./test/compat

.PHONY: baseline
baseline: control-plane ## Record what the release NAME, checked out in CLONE, does and stores
	@test -n "$(NAME)" -a -d "$(CLONE)" || { echo "Usage: make baseline NAME=v1.2.0 CLONE=../lull-v1.2.0" >&2; exit 2; }
	$(MAKE) -C '$(CLONE)' build
	go test -count=1 -timeout 30m ./test/compat -record '$(abspath $(CLONE))' -as '$(NAME)'

# go test starts packages, and reports on them, in the order given. These two have the most to go wrong.
SOAK_FIRST := ./functions/vpcnode ./functions/workloadguard

.PHONY: soak
soak: control-plane ## Run the whole fault matrix, long random histories and a 32-bit build
	go test -run '$(CROSS_BUILD)' ./test/knfunc
	LULL_SOAK=1 go test -count=1 -timeout 4h -v $(SOAK_FIRST) ./functions/... ./test/chaos/...
	LULL_SOAK=1 go -C test/operators test -count=1 -timeout 2h -v ./...

.PHONY: bench
bench: control-plane ## Measure lull beside controller-runtime
	go -C test/bench run . -lull $(CURDIR)/bin/lull $(BENCHFLAGS)

.PHONY: generate
generate: ## Rewrite the CRD, config/, the func.yaml files and docs/reference.md
	go generate ./...
	$(MAKE) build
	bin/lull manifests $(FUNCTIONS_ALL) --output-dir config

GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
# Its cache holds findings with their paths. Shared between checkouts, it has one look for
# the nolint comments in the files of another, which may have changed or gone.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/.lint-cache

.PHONY: lint
lint: ## Run go vet and golangci-lint, on tests and benchmarks too
	$(call in_each_module,go vet -tags=grpcnotrace$(comma)knative ./...)
	$(call in_each_module,$(GOLANGCI_LINT) run --build-tags grpcnotrace ./...)

-include ship.mk
